"""Seeds and digests from names, so that the order of work changes no number."""

import hashlib
import json


def digest(*parts: object) -> str:
    """A stable hex digest of bytes and JSON-like values."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        hasher.update(len(data).to_bytes(8, "little"))  # so that parts cannot run together
        hasher.update(data)
    return hasher.hexdigest()


def derive_seed(*parts: object) -> int:
    """A seed below 2**31, which every library accepts."""
    first_32_bits = int(digest(*parts)[:8], 16)
    return first_32_bits >> 1

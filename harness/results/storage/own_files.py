"""Tell the files that we wrote into a run folder from the user's, whichever release wrote them."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path

from harness.results.storage.migrations import tables_of_format
from harness.results.storage.schema import (
    FIGURES,
    MANIFEST,
    PAGE,
    SUMMARIES,
    TRUTH,
    Manifest,
    accuracy_file,
    draws_file,
    points_file,
)

# The page embeds each figure, and names its file below it.
_FIGURE_ON_PAGE = re.compile(
    rf'src="data:image/png;base64,([^"]*)">\s*<figcaption>[^<]*'
    rf'<span class="file">{FIGURES}/([\w-]+)\.png</span>'
)


def own_files(folder: Path, manifest: Manifest) -> list[Path]:
    """All that belongs to the folder's run, named from the folder."""
    names = [MANIFEST]
    names += [f"{table}.csv" for table in tables_of_format(manifest.format_version)]
    for task in manifest.tasks:
        names += _possible_points_files(task.label, manifest)
    stored = [Path(name) for name in dict.fromkeys(names) if (folder / name).is_file()]
    return stored + own_drawings(folder)


def _possible_points_files(task: str, manifest: Manifest) -> Iterator[str]:
    """The names of all files that the run may have under `points/` for one task."""
    repeats = range(manifest.repeats)
    methods = [method.label for method in manifest.methods]
    for repeat in (None, *repeats):  # None is the pooled map
        yield points_file(task, repeat)
        for method in (TRUTH, *methods):
            yield points_file(task, repeat, method)
    for method in methods:
        yield accuracy_file(task, method)
    for method in methods:
        for repeat in repeats:
            yield draws_file(task, repeat, method)


def own_drawings(folder: Path) -> list[Path]:
    """The page, the summaries and the figures. A figure that the user changed is the user's."""
    names = [Path(name) for name in (PAGE, *SUMMARIES) if (folder / name).is_file()]
    page = _content(folder / PAGE).decode(errors="replace")
    for embedded, stem in _FIGURE_ON_PAGE.findall(page):
        png = Path(FIGURES, f"{stem}.png")
        if base64.b64encode(_content(folder / png)).decode() == embedded:
            names.append(png)
        pdf = png.with_suffix(".pdf")
        if _is_our_pdf(_content(folder / pdf)):
            names.append(pdf)
    return list(dict.fromkeys(names))


def _is_our_pdf(content: bytes) -> bool:
    """Whether we drew it. Ours leave out the date, which Matplotlib and any editor put in."""
    has_date = b"/CreationDate" in content or b"/ModDate" in content
    return b"/Producer (Matplotlib" in content and not has_date


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""

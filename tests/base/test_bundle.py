import numpy as np
import pytest

from harness.base.bundle import bundled, unbundled

RNG = np.random.default_rng(0)
NORMALS = RNG.normal(size=(50, 40))
LABELS = (NORMALS > 0).astype(float)
NEARLY_LABELS = np.append(LABELS, 0.1)

BYTES_A_VALUE = {
    "doubles": (NORMALS, 8),
    "by column": (NORMALS.T, 8),
    "strided": (NORMALS[::2, ::-1], 8),
    "singles": (NORMALS.astype(np.float32).astype(float), 4),
    "labels": (LABELS, 1 / 8),
    "flags": (LABELS.astype(bool), 1 / 8),
    "labels but for the last": (NEARLY_LABELS, 8),
    "negative zeros": (-np.zeros(2000), 4),
    "not finite": (np.repeat([np.nan, np.inf], 1000), 4),
    "counts": (np.arange(2000) - 7, 2),
    "huge counts": (np.arange(2000) + 2**60, 8),
    "one number": (np.array(0.1), 8),
    "none": (np.empty((0, 3)), 8),
    "texts": (np.array(["a", "bc"]), 8),
}


@pytest.mark.parametrize(("array", "size"), BYTES_A_VALUE.values(), ids=BYTES_A_VALUE)
def test_an_array_comes_back_bit_for_bit_from_its_narrowest_type(array, size):
    unaligning = np.ones(3, np.uint8)
    layouts, content = bundled([unaligning, array])
    _, restored = unbundled(layouts, content)

    assert len(content) - len(unaligning) == size * array.size
    assert (restored.dtype, restored.shape) == (array.dtype, array.shape)
    assert restored.tobytes() == array.tobytes()
    assert restored.flags.aligned and restored.flags.writeable
    assert np.isfortran(restored) == np.isfortran(array)

import numpy as np
import pytest
from numba import njit

from budwood.core import simd
from budwood.core.simd import LANES


@njit
def floats(a, b):
    out = np.empty((8, LANES), np.float32)
    x, y = simd.load(a, 0, LANES), simd.load(b, 0, LANES)
    x += 1.0
    simd.store(out, 0, x * y - 2 / x)
    simd.store(out, LANES, simd.maximum(x, y))
    simd.store(out, 2 * LANES, simd.where(x < y, x, 0.5))
    simd.store(out, 3 * LANES, simd.window(x, y, 15))
    simd.store(out, 4 * LANES, simd.log(y))
    simd.store(out, 5 * LANES, simd.splat(simd.total(x), LANES))
    simd.store(out, 6 * LANES, simd.splat(simd.smallest(x) + y[3], LANES))
    out[7] = simd.lowest_bit(simd.bits(y == simd.largest(y)))
    return out


@njit
def integers(a):
    out = np.empty((2, 64), np.uint16)
    simd.prefetch(a, 1)
    x = simd.load(a, 1, 64)
    simd.store(out, 0, simd.convert(x, np.uint16) * 3 + simd.item(a, 0))
    simd.store(out, 64, simd.convert(simd.saturating_add(x, x) >> 1, np.uint16))
    return out


@pytest.mark.parametrize("seed", range(5))
def test_float_lanes_agree_with_numpy(seed):
    a, b = np.exp(np.random.default_rng(seed).normal(0, 6, (2, LANES))).astype(np.float32)
    x = a + 1
    expected = [
        x * b - 2 / x,
        np.maximum(x, b),
        np.where(x < b, x, 0.5),
        np.append(x[-1], b[:-1]),
        np.log(b),
        x.sum(),
        x.min() + b[3],
        b.argmax(),
    ]
    for found, wanted in zip(floats(a, b), expected, strict=True):
        assert found == pytest.approx(np.broadcast_to(wanted, LANES), rel=1e-5, abs=1e-5)


def test_integer_lanes_agree_with_numpy():
    a = np.random.default_rng(0).integers(0, 256, 65, np.uint8)
    x = a[1:].astype(int)
    assert integers(a).tolist() == [list(x * 3 + a[0]), list(np.minimum(2 * x, 255) // 2)]


def test_aligned_zeros_start_on_a_cache_line():
    assert all(simd.aligned_zeros((n, 3), np.float32).ctypes.data % 64 == 0 for n in range(1, 9))

import numpy as np
import pytest
from scipy.special import gammainc, gammaincinv

from budwood.likelihood.model import Gamma


@pytest.mark.parametrize("count", [1, 2, 4, 32, 256])
@pytest.mark.parametrize("shape", [1e-3, 0.02, 0.3, 1, 2.5, 100, 1000, 1e5])
def test_rates_agree_with_scipy(shape, count):
    cuts = gammaincinv(shape, np.linspace(0, 1, count + 1))
    means = np.diff(gammainc(shape + 1, cuts))
    medians = gammaincinv(shape, (np.arange(count) + 0.5) / count)
    close = {"rel": 1e-11 * max(shape, 10), "abs": 1e-300}
    assert Gamma(count, shape).categories()[0] == pytest.approx(means, **close)
    assert Gamma(count, shape, True).categories()[0] == pytest.approx(medians, **close)

import numpy as np
import pytest
from pages import sample
from scipy import ndimage

from docsr_cli.inverse.fitted import FittedScanner, fit_scanner
from docsr_cli.inverse.model import ScanModel

SHARP = sample("text")[:300].astype(np.float32) * 0.6 + 50


@pytest.mark.parametrize("scale", [2, 3])
@pytest.mark.parametrize("shape", [(1, 1), (7, 4)])
def test_the_adjoint_is_the_transpose(scale, shape):
    rng = np.random.default_rng(0)
    scanner = FittedScanner(rng.normal(size=(5 * scale, 5 * scale)))
    fine, coarse = rng.normal(size=(shape[0] * scale, shape[1] * scale)), rng.normal(size=shape)
    assert np.vdot(scanner.forward(fine), coarse) == pytest.approx(np.vdot(fine, scanner.adjoint(coarse)))


def sharpened():
    scan = ScanModel(3, 0.3).forward(SHARP)
    return scan + 0.7 * (scan - ndimage.gaussian_filter(scan, 0.7))


ORIGINS = {
    "sharpened": sharpened,
    "skipped": lambda: SHARP[1::3, 1::3],
    "shaken": lambda: ScanModel(3).forward(ndimage.correlate(SHARP, np.eye(7) / 7)),
    "in linear light": lambda: ScanModel(3, 0.3).forward(SHARP**2) ** 0.5,
}


@pytest.mark.parametrize("origin", ORIGINS)
def test_it_explains_what_no_gaussian_can(origin):
    scan = ORIGINS[origin]()
    gaussian = min((ScanModel(3, blur).forward(SHARP) - scan).std() for blur in np.linspace(0, 0.8, 9))
    assert (fit_scanner(scan, SHARP, ScanModel(3, 0.3)).scan(SHARP) - scan).std() < 0.2 * gaussian

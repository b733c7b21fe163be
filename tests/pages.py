"""Pages and measures that the numerical tests share."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel

SAMPLES = Path(__file__).parents[1] / "sample_pages"


def sample(name, folder="sharp"):
    return np.array(Image.open(SAMPLES / folder / f"{name}.png"))


def scan_of(sharp, scale=2, blur=0.4, noise=4, seed=0):
    return next(degrade(sharp, ScanModel(scale, blur, noise), seed=seed))


def mse(page, sharp):
    return float(np.mean((page.astype(float) - sharp)[8:-8, 8:-8] ** 2))


def bicubic(scan, scale):
    return ndimage.zoom(scan.astype(float), scale, grid_mode=True, mode="reflect").clip(0, 255)

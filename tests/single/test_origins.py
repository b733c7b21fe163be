"""Pages as they really arrive: sharpened, aliased, soft, dim, blurred, dithered or in JPEG's colours."""

import numpy as np
import pytest
from pages import bicubic, mse, sample, scan_of
from PIL import Image
from scipy import ndimage

from docsr_cli import upscale_single
from docsr_cli.files.database import load_builtin
from docsr_cli.inverse.codecs import through_jpeg
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel
from docsr_cli.network.inspection import estimate_scanner

TEXT = sample("text")[:300] * 0.75 + 35


def saved(levels):
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def test_a_sharpened_scan_loses_its_halos():
    scan = scan_of(TEXT, blur=0.3, noise=1)
    scan = saved(scan + 1.5 * (scan - ndimage.gaussian_filter(scan, 1.2)))
    assert mse(upscale_single(scan), TEXT) < 0.4 * mse(bicubic(scan, 2), TEXT)


CRISP = pytest.mark.xfail(strict=True, reason="mildly sharpened soft print passes for crisp print, told or not")


@pytest.mark.parametrize(
    ("blur", "amount"),
    [pytest.param(0.2, 0.5, marks=CRISP), (0.2, 1.2), (0.4, 0.5), (0.4, 1.2), (0.7, 0.5), (0.7, 1.2)],
)
def test_telling_the_optics_blur_does_a_sharpened_scan_no_harm(blur, amount):
    sharp = ndimage.gaussian_filter(TEXT[:160, :480], 0.5)
    scan = scan_of(sharp, blur=blur, noise=1)
    scan = saved(scan + amount * (scan - ndimage.gaussian_filter(scan, 1)))
    assert mse(upscale_single(scan, blur=blur), sharp) < 0.7 * mse(bicubic(scan, 2), sharp)


@pytest.mark.parametrize("scale", [2, 3])
@pytest.mark.parametrize(("ground", "pen"), [((30, 110, 220), (235, 40, 40)), ((60, 170, 70), (215, 75, 180))])
def test_print_on_a_ground_of_the_same_luminance_keeps_its_contrast(ground, pen, scale):
    ink, axis = 1 - sample("text")[:180, :480] / 255, np.subtract(pen, ground)
    sharp = ground + axis * ink[..., None]
    sharp[:90] = TEXT[:90, :480, None]
    scan = saved(scan_of(sharp, scale, blur=0.3, noise=2))

    def contrast(page):
        """For each cell of a few letters on the coloured ground."""
        shown, true = (plane - ndimage.gaussian_filter(plane, 3) for plane in (page @ axis, ink))
        return (shown * true)[100:].reshape(2, 40, -1, 40).sum((1, 3))

    interpolated = contrast(np.dstack([bicubic(scan[..., channel], scale) for channel in range(3)]))
    printed = interpolated > 0.2 * interpolated.max()
    assert (contrast(upscale_single(scan, scale=scale)) > 0.9 * interpolated)[printed].all()


def test_skipped_pixels_are_not_taken_for_blur():
    scan = saved(TEXT[1::3, 1::3])
    assert mse(upscale_single(scan, scale=3), TEXT) < 0.7 * mse(bicubic(scan, 3), TEXT)


ALIKE = pytest.mark.xfail(
    strict=True, reason="crisp print through a blur of 0.4 gives the same scan, and docsr draws that"
)


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("blur", [0, pytest.param(None, marks=ALIKE)])
def test_soft_print_is_no_worse_than_bicubic(noise, blur):
    grain = np.random.default_rng(0).normal(0, 2, TEXT.shape)
    soft = ndimage.gaussian_filter(TEXT, 0.8) + grain
    scan = saved(scan_of(soft, blur=0, noise=noise))
    assert mse(upscale_single(scan, blur=blur), soft) < mse(bicubic(scan, 2), soft)


@pytest.mark.parametrize("blur", [1.2, 1.6, 2.0])
def test_wide_blur_is_estimated_and_undone(blur):
    sharp = ndimage.zoom(TEXT[:200, :400], 2, order=3, grid_mode=True, mode="reflect")
    sharp = (35 + 191 / (1 + np.exp((130 - sharp) / 12))).astype(np.float32)
    scan = saved(scan_of(sharp, blur=blur, noise=2))
    assert estimate_scanner(scan, load_builtin().network).blur == pytest.approx(blur, rel=0.15)
    assert mse(upscale_single(scan), sharp) < 0.4 * mse(bicubic(scan, 2), sharp)


@pytest.mark.parametrize(("gain", "offset"), [(16, 0), (64, 0), (50, 40_000)], ids=["12-bit", "dim", "washed out"])
def test_dim_pages_do_as_well_as_bright_ones(gain, offset):
    scan = scan_of(TEXT, noise=2)
    dim = upscale_single(np.rint(scan * gain + offset).astype(np.uint16))
    assert mse((dim - float(offset)) / gain, TEXT) < 1.2 * mse(upscale_single(saved(scan)), TEXT)


@pytest.mark.parametrize(
    ("gain", "offset", "level", "where"),
    [(16, 0, 65535, np.s_[2, 2]), (16, 0, 65535, np.s_[:, :2]), (20, 50_000, 0, np.s_[2, 2])],
    ids=["white pixel", "white rim", "black pixel"],
)
def test_outliers_stay_and_cost_a_dim_page_nothing(gain, offset, level, where):
    scan = np.rint(scan_of(TEXT, noise=2) * gain + offset).astype(np.uint16)
    plain, paper = upscale_single(scan), float(scan[where].mean())
    scan[where] = level
    page = upscale_single(scan)
    errors = [mse((one[4:, 4:] - float(offset)) / gain, TEXT[4:, 4:]) for one in (page, plain)]
    assert errors[0] < 1.1 * errors[1]
    shown = page.reshape(len(scan), 2, -1, 2).mean((1, 3))[where].mean()
    assert (shown - paper) / (level - paper) > 0.6


@pytest.mark.parametrize("scale", [2, 3])
def test_a_phones_sharpening_paints_no_checkerboard(scale):
    scan = scan_of(ndimage.zoom(TEXT[:120, :260], 3, order=1), blur=0.9, noise=1)
    halo = scan - ndimage.gaussian_filter(scan, 1.2)
    scan = saved(scan + 3 * halo * np.tanh(np.abs(halo) / 15))  # strong edges are sharpened, and weak ones are not
    page = upscale_single(scan, scale=scale).astype(float)
    checkerboard = ndimage.convolve(page, np.outer([1, -2, 1], [1, -2, 1]) / 16)
    assert ndimage.uniform_filter(checkerboard**2, 9).max() ** 0.5 < 5


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_faint_writing_beside_dark_print_survives_jpeg(scale):
    ink, faint = 1 - sample("text")[:360] / 255, (np.arange(360) // 60 % 2 == 1)[:, None]
    sharp = 230 - ink * np.where(faint, 12, 200)
    scan = saved(through_jpeg(scan_of(sharp, scale, blur=0.3, noise=1), 85))
    clear = faint & ~ndimage.binary_dilation((ink > 0) & ~faint, iterations=3 * scale)

    def contrast(page):
        return page[clear & (ink == 0)].mean() - page[clear & (ink > 0.7)].mean()

    assert contrast(upscale_single(scan, scale=scale)) >= contrast(bicubic(scan, scale))


def test_a_dithered_picture_leaves_the_text_beside_it_whole():
    text = scan_of(sample("text"), blur=0.2, noise=0) > 150
    tones = np.random.default_rng(0).normal(128, 60, (4, 8)).clip(0, 255).astype(np.uint8)
    picture = np.asarray(Image.fromarray(tones).resize((text.shape[1], 300), Image.BICUBIC).convert("1"))
    alone, beside = (upscale_single(page)[: 2 * len(text)] < 128 for page in (text, np.vstack([text, picture])))
    pieces = [ndimage.label(ink[:-8], np.ones((3, 3)))[1] for ink in (alone, beside)]
    assert pieces[1] == pytest.approx(pieces[0], rel=0.05)


@pytest.mark.parametrize("colour", [(35, 55, 190), (205, 35, 45)], ids=["blue ballpoint", "red stamp"])
def test_thin_ink_keeps_its_saturation_through_jpeg(colour):
    ink = 1 - sample("text")[:180, :, None] / 255
    sharp = 240 + (np.array(colour) - 240) * ink
    page = upscale_single(saved(through_jpeg(scan_of(sharp, blur=0.2, noise=1), 75)))
    kept, true = (np.ptp(pixels[ink[..., 0] > 0.8].mean(0)) for pixels in (page, sharp))
    assert kept == pytest.approx(true, rel=0.2)


@pytest.mark.parametrize("options", [{}, {"blur": 1.0}, {"kernel": (1, 4, 6, 4, 1)}, {"kernel": (1, 3, 3, 1)}], ids=str)
def test_scale_1_deblurs_and_denoises_in_place(options):
    scan = saved(next(degrade(TEXT, ScanModel(1, 1.0, 4, options.get("kernel")))))
    assert mse(upscale_single(scan, scale=1, **options), TEXT) < 0.35 * mse(scan, TEXT)

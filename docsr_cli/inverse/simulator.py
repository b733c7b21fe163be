"""How coarse pages arise, as random chains of stages: optics, sampling, noise, firmware and codecs.

Every stage keeps the page where it is, so a result lies on its sharp page as `image.grid` defines.
Pages are grey or RGB levels whose sides are multiples of the scale.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from docsr_cli.image.grid import BORDER, WHITE, Plane, enlarge, resize, smooth
from docsr_cli.inverse.codecs import through_jpeg, through_jpeg2000, through_palette, through_webp
from docsr_cli.inverse.model import BOX, ScanModel

type Random = np.random.Generator
DECAY = 2 * (math.pi * 0.2) ** 2  # a blur of variance v passes exp(-DECAY v) of a wave five pixels long
# Resizers that filter before they sample, with the variance that each adds to a box.
FILTERS = {
    Image.Resampling.LANCZOS: -BOX,
    Image.Resampling.BICUBIC: -0.06,
    Image.Resampling.BILINEAR: BOX,
    Image.Resampling.HAMMING: 0.0,
    Image.Resampling.BOX: 0.0,
}


@dataclass(frozen=True)
class Simulated:
    """A page part of the way along a chain, and what has been done to it so far."""

    pixels: Plane
    sharp: Plane  # what a restorer should draw: the sharp page, in the tones of `pixels`
    variance: float = 0.0  # of the Gaussian, in coarse pixels, that would dim detail as much; below 0 if sharpened
    noise: float = 0.0
    sharpening: float = 0.0
    gamma: float = 1.0  # of the light in which it was averaged
    shake: complex = 0j  # its length in coarse pixels, at twice its angle
    compression: float = 0.0  # the RMS change that codecs made
    aliased: bool = False
    jpeg: bool = False  # its last codec was JPEG
    bilevel: bool = False
    gaussian: bool = False  # `blur` and `noise` describe its scanner exactly
    optics: tuple[float, float] | None = None  # the blur and noise before any firmware, as a user might tell them

    @property
    def blur(self) -> float:
        return math.sqrt(max(self.variance, 0))

    @property
    def scale(self) -> float:
        return len(self.sharp) / len(self.pixels)


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def simulate(rng: Random, sharp: Plane, scale: int) -> Simulated:
    """A grey or colour scan of the page by a random scanner, resizer or camera, as read back from its file."""
    page, roll = Simulated(sharp, sharp), rng.random()
    if roll < 0.37:
        page = plain_scan(rng, sharp, scale)
        return saved(rng, sharpened(rng, page) if roll < 0.04 else page, lossy=0.36, only_jpeg=True)
    if rng.random() < 0.15:
        page = _earlier_file(rng, page, scale)
    if roll < 0.72:
        page = _resized(rng, page, scale)
        page = noisy(rng, page, log_uniform(rng, 0.5, 8)) if rng.random() < 0.12 else page
        page = sharpened(rng, page) if rng.random() < 0.12 else page
    else:
        page = noisy(rng, _through_optics(rng, page, scale), log_uniform(rng, 0.7, 10))
        page = replace(page, optics=(page.blur, page.noise))
        page = _denoised(rng, page) if rng.random() < 0.42 else page
        page = sharpened(rng, page) if rng.random() < 0.6 else page
    page = _toned(rng, page) if rng.random() < 0.12 else page
    return saved(rng, page, lossy=0.35 if page.compression else 0.72)


def plain_scan(
    rng: Random,
    sharp: Plane,
    scale: int,
    blur: float | None = None,
    noise: float | None = None,
    kernel: tuple[float, ...] | None = None,
) -> Simulated:
    """A scan by a `ScanModel`, whose blur and noise are drawn if they are not given."""
    roll = rng.random()
    if blur is None:
        usual, wide = np.clip(rng.normal(0.37, 0.1), 0, 1), rng.uniform(0, 0.9)
        blur = 0.0 if roll < 0.18 else float(usual) if roll < 0.68 else wide if roll < 0.88 else rng.uniform(0.8, 2.1)
    if noise is None:
        noise = 0.0 if roll < 0.15 else rng.uniform(0, 6) if rng.random() < 0.8 else rng.uniform(5, 15)
    model = ScanModel(scale, blur, noise, kernel)
    pixels = cv2.merge([model.observe(plane, rng) for plane in cv2.split(sharp)])
    return Simulated(pixels, sharp, model.gaussian_blur**2, noise, gaussian=True, optics=(model.gaussian_blur, noise))


def bilevel_scan(rng: Random, sharp: Plane, scale: int) -> Simulated:
    """A thresholded scan of a grey page. Some have a fax's tall pixels, and some a dithered picture."""
    if rng.random() < 0.25:
        sharp = np.tile(resize(sharp, (len(sharp) // 2, sharp.shape[1]), cv2.INTER_AREA), (2, 1))
    dark, light = np.percentile(sharp[::3, ::3], [1, 90])
    sharp = np.clip((sharp - dark) / max(light - dark, 60) * 1.4 - 0.2, 0, 1).astype(np.float32) * WHITE
    page = plain_scan(rng, sharp, scale, rng.uniform(0, 0.35), rng.uniform(0, 12))
    pixels = (page.pixels > rng.uniform(120, 160)).astype(np.float32) * WHITE
    if rng.random() < 0.35:  # its dots are to stay dots, since the result is thresholded again
        rows = int(rng.integers(8, len(pixels) * 7 // 10))
        pixels[:rows] = _dithered(rng, (rows, pixels.shape[1]))
        sharp[: rows * scale] = smooth(enlarge(pixels[:rows], scale, cv2.INTER_NEAREST), 0.2 * scale)
    return replace(page, pixels=pixels, bilevel=True, gaussian=False)


def _dithered(rng: Random, shape: tuple[int, int]) -> Plane:
    """Smooth tones in black and white, by error diffusion or by an ordered screen."""
    tones = resize(rng.normal(rng.uniform(60, 220), 50, (3, 5)).astype(np.float32), shape)
    if rng.random() < 0.6:
        return np.asarray(Image.fromarray(tones.clip(0, WHITE).astype(np.uint8)).convert("1")) * WHITE
    screen = np.zeros((1, 1))
    for _ in range(rng.integers(2, 4)):
        screen = np.block([[4 * screen, 4 * screen + 2], [4 * screen + 3, 4 * screen + 1]])
    y, x = np.indices(shape) % len(screen)
    return (tones > (screen[y, x] + 0.5) * WHITE / screen.size) * WHITE


def _coarse_shape(page: Simulated, scale: float) -> tuple[int, int]:
    return round(page.sharp.shape[0] / scale), round(page.sharp.shape[1] / scale)


def _filtered(rng: Random, pixels: Plane, shape: tuple[int, int]) -> tuple[Plane, float]:
    """The pixels by a random resizer of `FILTERS`, and the variance that it adds."""
    how = list(FILTERS)[rng.choice(len(FILTERS), p=[0.33, 0.3, 0.22, 0.05, 0.1])]
    planes = [np.asarray(Image.fromarray(plane).resize(shape[::-1], how)) for plane in cv2.split(pixels)]
    return cv2.merge(planes), FILTERS[how]


def _earlier_file(rng: Random, page: Simulated, scale: int) -> Simulated:
    """The page as it was once saved, at a size between the sharp and the coarse one."""
    ratio = scale ** rng.uniform(0.1, 0.95)
    pixels, variance = _filtered(rng, page.pixels, _coarse_shape(page, ratio))
    before = replace(page, pixels=pixels, variance=variance + BOX)
    before = saved(rng, sharpened(rng, before) if rng.random() < 0.2 else before, lossy=0.85)
    variance = before.variance * (ratio / scale) ** 2
    return replace(page, pixels=before.pixels, variance=variance, compression=before.compression * ratio / scale)


def _resized(rng: Random, page: Simulated, scale: int) -> Simulated:
    """Reduced in software, with or without antialiasing. A few were reduced further, and enlarged again."""
    shape, roll = _coarse_shape(page, scale), rng.random()
    if roll < 0.2:
        sigma = max(rng.uniform(-0.1, 0.2), 0.01)
        how = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4]))
        if page.scale != 1 and rng.random() < 0.3:
            how = cv2.INTER_NEAREST_EXACT
        pixels = resize(smooth(page.pixels, sigma * scale / page.scale), shape, how)
        return replace(page, pixels=pixels, variance=page.variance + sigma**2 - BOX, aliased=True)
    if roll < 0.24:
        ratio = rng.uniform(1.05, 1.7)
        small, variance = _filtered(rng, page.pixels, _coarse_shape(page, scale * ratio))
        return replace(page, pixels=resize(small, shape), variance=page.variance + (variance + 2 * BOX) * ratio**2)
    gamma = 2.2 if rng.random() < 0.07 else 1.0
    light, variance = _filtered(rng, _powered(page.pixels, gamma), shape)
    return replace(page, pixels=_powered(light, 1 / gamma), variance=page.variance + variance, gamma=gamma)


def _powered(levels: Plane, exponent: float) -> Plane:
    return levels if exponent == 1 else cv2.pow(np.maximum(levels, 0.01) / WHITE, exponent) * np.float32(WHITE)


def _through_optics(rng: Random, page: Simulated, scale: int) -> Simulated:
    """A lens and a sensor. They average light, not grey levels, unless the scanner applies no gamma."""
    gamma, step = rng.uniform(1.7, 2.4) if rng.random() < 0.7 else 1.0, scale / page.scale
    sigma = rng.uniform(0.1, 0.55) if rng.random() < 0.87 else log_uniform(rng, 0.5, 1.8)
    across, down = sigma * step * np.exp(rng.normal(0, 0.08, 2))
    light = cv2.GaussianBlur(_powered(page.pixels, gamma), (0, 0), across, sigmaY=down, borderType=BORDER)
    roll, variance, shake = rng.random(), sigma**2, 0j
    if roll < 0.42:
        if roll < 0.08:  # out of focus
            points = np.sqrt(np.linspace(0, 1, 200)) * np.exp(2.4j * np.arange(200)) * log_uniform(rng, 0.5, 2.2)
        else:  # a sheet feed's smear, or a hand's curved shake
            length, along = rng.uniform(0.6, 3.6), np.linspace(-0.5, 0.5, 40)
            angle, bend = (math.pi / 2, 0) if roll < 0.13 else (rng.uniform(0, math.pi), rng.normal(0, 0.25))
            points, shake = (along + 1j * bend * along**2) * length * np.exp(1j * angle), length * np.exp(2j * angle)
        light = cv2.filter2D(light, -1, _spread_over((points - points.mean()) * step), borderType=BORDER)
        variance += float(points.var()) / 2
    skips = rng.random() < 0.08  # a draft mode reads only some of the sensor's cells
    light = resize(light, _coarse_shape(page, scale), cv2.INTER_LINEAR if skips else cv2.INTER_AREA)
    variance += page.variance - BOX * skips
    return replace(page, pixels=_powered(light, 1 / gamma), variance=variance, gamma=gamma, shake=shake, aliased=skips)


def _spread_over(points: Plane) -> Plane:
    """The kernel that spreads a pixel evenly over these complex offsets."""
    reach = math.ceil(np.abs(points).max())
    down, across = (
        np.maximum(1 - np.abs(at[:, None] - np.arange(-reach, reach + 1)), 0) for at in (points.imag, points.real)
    )
    return (down.T @ across / len(points)).astype(np.float32)


def noisy(rng: Random, page: Simulated, sigma: float) -> Simulated:
    """Sensor noise. It may depend on the level, and demosaicing may have made it grainy."""
    noise = rng.standard_normal(page.pixels.shape, np.float32)
    if rng.random() < 0.2:
        noise = smooth(noise, rng.uniform(0.4, 0.9))
        noise /= noise.std()
    if rng.random() < 0.3:
        noise *= _powered(page.pixels + 20, rng.uniform(-0.4, 0.5)) / WHITE
    return replace(page, pixels=page.pixels + np.float32(sigma) * noise, noise=math.hypot(page.noise, sigma))


def _denoised(rng: Random, page: Simulated) -> Simulated:
    """A camera's noise reduction: a plain blur, one that spares edges, or a phone's, which fades hairlines too."""
    roll = rng.random()
    if roll < 0.3:
        calm = cv2.addWeighted(cv2.medianBlur(page.pixels, 3), share := rng.uniform(0, 0.7), page.pixels, 1 - share, 0)
        detail = calm - smooth(calm, rng.uniform(0.7, 1.4))
        weak = np.float32(log_uniform(rng, 4, 18) ** 2)
        faded = detail * (weak / (weak + smooth(detail * detail, 0.8))) * np.float32(rng.uniform(0.5, 0.9))
        return replace(page, pixels=calm - faded, variance=page.variance + 0.2 * share, noise=page.noise * 0.3)
    if roll < 0.7:
        sigma = rng.uniform(0.35, 0.8)
        left = page.noise * min(0.3 / sigma, 1)
        return replace(page, pixels=smooth(page.pixels, sigma), variance=page.variance + sigma**2, noise=left)
    calm = cv2.bilateralFilter(page.pixels, 5, page.noise * rng.uniform(1.5, 4) + 2, rng.uniform(0.8, 2))
    return replace(page, pixels=calm, noise=page.noise * 0.4)


def sharpened(rng: Random, page: Simulated) -> Simulated:
    """An unsharp mask. Some firmware limits its halos."""
    amount, sigma = rng.uniform(0.2, 1.8), log_uniform(rng, 0.55, 1.8)
    halo = (page.pixels - smooth(page.pixels, sigma)) * np.float32(amount)
    if rng.random() < 0.15:
        limit = rng.uniform(15, 60)
        halo = np.tanh(halo / limit) * np.float32(limit)
    gain = 1 + amount * (1 - math.exp(-DECAY * sigma**2))
    variance, noise = page.variance - math.log(gain) / DECAY, page.noise * gain
    return replace(page, pixels=page.pixels + halo, variance=variance, noise=noise, sharpening=gain - 1, gaussian=False)


def _toned(rng: Random, page: Simulated) -> Simulated:
    """A tone curve, which may burn out paper or ink. A result keeps those tones, so the sharp page gets it too."""
    dark, light = np.percentile(page.pixels[::2, ::2], [1, 80])
    black, white = dark * rng.uniform(0, 0.9), light + (WHITE - light) * rng.random() - rng.uniform(0, 25)
    gain, exponent = WHITE / max(white - black, 110), log_uniform(rng, 0.7, 1.6)

    def curve(levels: Plane) -> Plane:
        return _powered(np.clip((levels - np.float32(black)) * np.float32(gain), 0, WHITE), exponent)

    return replace(page, pixels=curve(page.pixels), sharp=curve(page.sharp), noise=page.noise * gain)


def saved(rng: Random, page: Simulated, *, lossy: float, only_jpeg: bool = False) -> Simulated:
    """The page as read back from an 8-bit file, which is compressed with losses at the odds `lossy`."""
    before = np.rint(np.clip(page.pixels, 0, WHITE))
    if rng.random() >= lossy:
        return replace(page, pixels=before)
    roll, quality = 0 if only_jpeg else rng.random(), int(rng.triangular(18, 72, 100))
    subsampling = str(rng.choice(["4:2:0", "4:2:2", "4:4:4"], p=[0.75, 0.1, 0.15]))
    if roll < 0.63:
        pixels = through_jpeg(before, quality, subsampling)
    elif roll < 0.68:  # cropped, and saved again
        down, right = rng.integers(0, 8, 2)
        once = through_jpeg(cv2.copyMakeBorder(before, down, 0, right, 0, BORDER), quality, subsampling)
        pixels = through_jpeg(once[down:, right:], int(rng.integers(60, 96)), subsampling)
    elif roll < 0.9:
        pixels = through_jpeg2000(before, log_uniform(rng, 0.5, 2.8))
    elif roll < 0.97:
        pixels = through_webp(before, quality)
    else:
        pixels = through_palette(before, round(log_uniform(rng, 4, 48)), dither=rng.random() < 0.4)
    change = math.hypot(page.compression, float((pixels - before).std()))
    return replace(page, pixels=pixels, compression=change, jpeg=roll < 0.68)

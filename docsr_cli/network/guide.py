"""The guide: a first estimate of the fine page, from a neural network that is tuned to each part of the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.colour import is_bilevel
from docsr_cli.image.grid import Plane, enlarge, local_mean, mirror, shifted, smooth
from docsr_cli.image.tiling import Tile, Window, Workers, extent, overlap, scaled, tiles
from docsr_cli.inverse.fitted import fit_scanner
from docsr_cli.inverse.jpeg import BLOCK, block_origin
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.scan import Scan
from docsr_cli.network.crops import Crops, telling_crops
from docsr_cli.network.inputs import conditions, input_layers
from docsr_cli.network.runtime import REACH, STRIDE, TILE, Network, Readings
from docsr_cli.settings import DEFAULT_SCALE, Scanner

NEARBY, ALIKE = 120, 0.7  # the sigmas over which a crop counts for a region: in input pixels, and in its traits
CLEARLY_BETTER = 0.5  # a told blur gives way to a fitted scanner that leaves this share of its squared miss


@dataclass(frozen=True, eq=False)
class Region(Tile):
    """A tile without a halo, and the style that it is drawn in."""

    style: Plane


@dataclass(frozen=True, eq=False)
class Guide:
    """The network as tuned to one page, with that page's scanner."""

    network: Network
    model: ScanModel
    regions: Sequence[Region]  # that cover the page
    jpeg_origin: tuple[int, int] | None
    compression: float  # the RMS change that lossy codecs made
    bilevel: bool
    blur_told: bool

    def scan(self, pixels: Plane, estimate: Plane | None = None) -> Scan:
        """These pixels of the page, with what is known of them. The scanner is fitted to `estimate`."""
        scan = Scan(pixels, self.model, self.jpeg_origin is not None, self.bilevel, self.compression)
        if estimate is None or self.bilevel:
            return scan
        return replace(
            scan, fitted=fit_scanner(pixels, estimate, self.model, CLEARLY_BETTER if self.blur_told else None)
        )

    def within(self, window: Window) -> Guide:
        """The guide for a part of the page that starts on a multiple of 8."""
        parts = ((overlap(region.core, window), region.style) for region in self.regions)
        return replace(self, regions=[Region(part, part, style) for part, style in parts if min(extent(part)) > 0])

    def restore(self, scan: Plane, workers: Workers) -> Plane:
        """The fine page. The network draws wherever there are marks; plain paper is only smoothed, which is faster."""
        scale, padded = self.model.scale, mirror(scan, ((REACH, REACH + BLOCK), (REACH, REACH + BLOCK)))

        def draw(region: Region) -> Plane:
            rows, columns = region.core
            part = padded[rows.start : rows.stop + 2 * REACH + BLOCK, columns.start : columns.stop + 2 * REACH + BLOCK]
            marked = _marks(part, self.model.noise)
            fine = enlarge(smooth(part, min(0.3 + self.model.noise / 4, 1.5)), scale, cv2.INTER_LINEAR)
            left, top, width, height = cv2.boundingRect(
                (marked[REACH : -REACH - BLOCK, REACH : -REACH - BLOCK] > 0).view(np.uint8)
            )
            if width:
                box = _on_blocks(top, height), _on_blocks(left, width)
                drawn = self.network.restorer(region.style, str(scale))(input_layers(part[box], self.jpeg_origin))
                drawn = shifted(drawn, self.model.offset_px, self.model.offset_px)
                paper = fine[scaled(box, scale)]
                paper += (drawn - paper) * enlarge(marked[box], scale, cv2.INTER_NEAREST)
            return fine[REACH * scale :, REACH * scale :]

        return workers.assemble(draw, self.regions, scale)


def _on_blocks(start: int, length: int) -> slice:
    """What the network must read to draw a span: its reach each side, from a block's start to a whole stride."""
    return slice(start - start % BLOCK, start + length + -(start + length) % STRIDE + 2 * REACH)


def _marks(scan: Plane, noise: float) -> Plane:
    """1 near anything that stands out from the paper by more than noise would, fading to 0 on plain paper."""
    stands_out = cv2.absdiff(smooth(scan, 0.8), local_mean(scan, 7)) > 0.5 + 1.2 * noise
    stands_out |= cv2.absdiff(smooth(scan, 1.6), local_mean(scan, 13)) > 0.5 + 0.5 * noise  # faint, but long
    return local_mean(cv2.dilate(stands_out.view(np.uint8), np.ones((11, 11), np.uint8)).astype(np.float32), 5)


def tune_guide(scan: Plane, network: Network, scanner: Scanner) -> Guide:
    """Tune the network to a page, and estimate what `scanner` leaves unsaid."""
    model = ScanModel(scanner.scale or DEFAULT_SCALE, scanner.blur or 0, scanner.noise or 0, scanner.kernel)
    told_blur = model.gaussian_blur if scanner.tells_blur else None
    crops = telling_crops(scan)
    bilevel = is_bilevel(scan)
    origin = None if bilevel else block_origin(crops.pixels[:: len(crops.pixels) // 4 + 1])
    told = conditions(model.scale, told_blur, scanner.noise, jpeg=origin is not None, bilevel=bilevel)
    readings = network.read([input_layers(crop, origin) for crop in crops.pixels], told)
    blur, noise, compression = readings.scanner(crops.weights)
    if told_blur is None:  # thresholding hides the blur, and a lone black pixel has to stay a dot
        model = replace(model, blur=0.0 if bilevel else blur)
    if scanner.noise is None:
        model = replace(model, noise=noise)
    parts = (tile.core for tile in tiles(scan.shape, TILE, 0))
    regions = [Region(part, part, _style_near(part, crops, readings)) for part in parts]
    return Guide(network, model, regions, origin, compression, bilevel, scanner.tells_blur)


def _style_near(region: Window, crops: Crops, readings: Readings) -> Plane:
    """The mean style of the crops near a region, and of those elsewhere that show the same scanner."""
    apart = np.square(crops.centres - [(span.start + span.stop) / 2 for span in region]).sum(1)
    near = np.exp((apart.min() - apart) / (2 * NEARBY**2))
    unlike = np.square(readings.traits - np.average(readings.traits, 0, near * crops.weights)).sum(1)
    return readings.style(crops.weights * (near + np.exp(-unlike / (2 * ALIKE**2))))

"""The guide: a first estimate of the fine page, from a small network that is tuned to each page."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, enlarge, local_mean, mirror, shifted, smooth
from docsr_cli.image.tiling import Tile, Workers, scaled, tiles
from docsr_cli.inverse.jpeg import BLOCK, block_origin
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.scan import Scan
from docsr_cli.network.inputs import input_layers, known_facts
from docsr_cli.network.runtime import REACH, TILE, Network, telling_crops
from docsr_cli.settings import DEFAULT_SCALE, Scanner


@dataclass(frozen=True, eq=False)
class Guide:
    """The network as tuned to one page, with that page's scanner."""

    network: Network
    model: ScanModel
    style: Plane
    jpeg_origin: tuple[int, int] | None
    bilevel: bool

    def scan(self, pixels: Plane) -> Scan:
        """These pixels of the page, with what was found out about them."""
        return Scan(pixels, self.model, self.jpeg_origin is not None, self.bilevel)

    def restore(self, scan: Plane, workers: Workers) -> Plane:
        """The fine page for `scan`, which starts on a multiple of 8 in the page that was read.

        The network draws wherever there are marks. Plain paper is only smoothed, which is much faster.
        """
        restorer, scale = self.network.restorer(self.style, self.model.scale), self.model.scale
        padded = mirror(scan, ((REACH, REACH + BLOCK), (REACH, REACH + BLOCK)))

        def draw(tile: Tile) -> Plane:
            rows, columns = tile.core
            part = padded[rows.start : rows.stop + 2 * REACH + BLOCK, columns.start : columns.stop + 2 * REACH + BLOCK]
            marked = _marks(part, self.model.noise)
            fine = enlarge(smooth(part, min(0.3 + self.model.noise / 4, 1.5)), scale, cv2.INTER_LINEAR)
            left, top, width, height = cv2.boundingRect(
                (marked[REACH : -REACH - BLOCK, REACH : -REACH - BLOCK] > 0).view(np.uint8)
            )
            if width:
                box = _on_blocks(top, height), _on_blocks(left, width)
                drawn = restorer(input_layers(part[box], self.jpeg_origin))
                drawn = shifted(drawn, self.model.offset_px, self.model.offset_px)
                paper = fine[scaled(box, scale)]
                paper += (drawn - paper) * enlarge(marked[box], scale, cv2.INTER_NEAREST)
            return fine[REACH * scale :, REACH * scale :]

        return workers.assemble(draw, tiles(scan.shape, TILE, 0), scale)


def _on_blocks(start: int, length: int) -> slice:
    """What the network must read to draw a span: its reach each side, from a block's start and of even length."""
    return slice(start - start % BLOCK, start + length + (start + length) % 2 + 2 * REACH)


def _marks(scan: Plane, noise: float) -> Plane:
    """1 near anything that stands out from the paper by more than noise would, fading to 0 on plain paper."""
    stands_out = cv2.absdiff(smooth(scan, 0.8), local_mean(scan, 7)) > 0.5 + 1.4 * noise
    stands_out |= cv2.absdiff(smooth(scan, 1.6), local_mean(scan, 13)) > 0.5 + 0.6 * noise  # faint, but long
    return local_mean(cv2.dilate(stands_out.view(np.uint8), np.ones((11, 11), np.uint8)).astype(np.float32), 5)


def tune_guide(scan: Plane, network: Network, scanner: Scanner) -> Guide:
    """Tune the network to a page, and estimate what `scanner` leaves unsaid."""
    model = ScanModel(scanner.scale or DEFAULT_SCALE, scanner.blur or 0, scanner.noise or 0, scanner.kernel)
    told_blur = model.gaussian_blur if scanner.tells_blur else None
    crops = telling_crops(scan)
    bilevel = bool(((crops == 0) | (crops == WHITE)).all() and ((scan == 0) | (scan == WHITE)).all())
    origin = None if bilevel else block_origin(crops[:: len(crops) // 5 + 1])
    facts = known_facts(model.scale, told_blur, scanner.noise, jpeg=origin is not None, bilevel=bilevel)
    style, blur, noise = network.read([input_layers(crop, origin) for crop in crops], facts)
    model = replace(
        model,
        blur=blur if told_blur is None else model.blur,
        noise=noise if scanner.noise is None else model.noise,
    )
    if bilevel and told_blur is None:
        model = replace(model, blur=0.0)  # thresholding hides the blur, and a lone black pixel has to stay a dot
    return Guide(network, model, style, origin, bilevel)

"""The guide: a first estimate of the fine page, from a small network that is tuned to each page."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import onnxruntime

from docsr_cli.colour import luminance
from docsr_cli.examples.builtin import BuiltIn
from docsr_cli.examples.layers import from_unit, input_layers, known_facts
from docsr_cli.grid import WHITE, Plane, enlarge, local_mean, mirror, shifted, smooth
from docsr_cli.inverse.jpeg import BLOCK, block_origin
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.scan import Scan
from docsr_cli.settings import DEFAULT_SCALE, Scanner
from docsr_cli.tiling import Tile, Workers, scaled, tiles

REACH = 16  # coarse pixels that the network sees around each one
CROP, CROPS = 88, 12  # the parts of a page that its style is read from: their side, as in training, and number
TILE = 320  # larger wastes less on halos but falls out of the cache


def _session(graph: bytes, weights: dict[str, onnxruntime.OrtValue]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if weights:
        options.add_external_initializers(list(weights), list(weights.values()))
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True, eq=False)
class Guide:
    """The network as tuned to one page, with that page's scanner."""

    builtin: BuiltIn
    model: ScanModel
    style: Plane
    jpeg_origin: tuple[int, int] | None
    bilevel: bool

    @cached_property
    def _restorer(self) -> onnxruntime.InferenceSession:
        stored, graph = self.builtin.weights, self.builtin.restorers[self.model.scale]
        weights = {name: values for name, values in stored.items() if name.encode() in graph}
        for layer in (name.removesuffix(".tune.bias") for name in stored if name.endswith(".tune.bias")):
            gain, bias = np.split(stored[f"{layer}.tune.weight"] @ self.style + stored[f"{layer}.tune.bias"], 2)
            weights[f"{layer}.conv.weight"] = stored[f"{layer}.conv.weight"] * (1 + gain)[:, None, None, None]
            weights[f"{layer}.conv.bias"] = stored[f"{layer}.conv.bias"] * (1 + gain) + bias
        return _session(graph, {name: onnxruntime.OrtValue.ortvalue_from_numpy(w) for name, w in weights.items()})

    def scan(self, pixels: Plane) -> Scan:
        """These pixels of the page, with what was found out about them."""
        return Scan(pixels, self.model, self.jpeg_origin is not None, self.bilevel)

    def restore(self, scan: Plane, workers: Workers) -> Plane:
        """The fine page for `scan`, which starts on a multiple of 8 in the page that was read.

        The network draws wherever there are marks. Plain paper is only smoothed, which is much faster.
        """
        restorer, scale = self._restorer, self.model.scale
        padded = mirror(scan, ((REACH, REACH + BLOCK), (REACH, REACH + BLOCK)))

        def draw(tile: Tile) -> Plane:
            rows, columns = tile.core
            part = padded[rows.start : rows.stop + 2 * REACH + BLOCK, columns.start : columns.stop + 2 * REACH + BLOCK]
            marked = _marks(part, self.model.noise)
            fine = enlarge(smooth(part, min(0.3 + self.model.noise / 3, 2)), scale, cv2.INTER_LINEAR)
            left, top, width, height = cv2.boundingRect(
                (marked[REACH : -REACH - BLOCK, REACH : -REACH - BLOCK] > 0).view(np.uint8)
            )
            if width:
                box = _on_blocks(top, height), _on_blocks(left, width)
                drawn = from_unit(
                    restorer.run(None, {"layers": input_layers(part[box], self.jpeg_origin)[None]})[0][0, 0]
                )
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
    return local_mean(cv2.dilate(stands_out.view(np.uint8), np.ones((13, 13), np.uint8)).astype(np.float32), 5)


def telling_crops(scan: Plane) -> Plane:
    """Up to `CROPS` parts of the page, spread over it in proportion to its detail."""
    scan = mirror(scan, ((0, max(2 * REACH - scan.shape[0], 0)), (0, max(2 * REACH - scan.shape[1], 0))))
    height, width = (min(side, CROP) for side in scan.shape)
    crops = [
        scan[top : top + height, left : left + width]
        for top in range(0, scan.shape[0] - height + 1, CROP)
        for left in range(0, scan.shape[1] - width + 1, CROP)
    ]
    detail = np.cumsum([np.diff(crop[::4]).var() + 1e-3 for crop in crops])
    chosen = np.unique(np.searchsorted(detail, (np.arange(CROPS) + 0.5) / CROPS * detail[-1]))
    return np.stack([crops[k] for k in chosen])


def read_page(scan: Plane, builtin: BuiltIn, scanner: Scanner) -> Guide:
    """Tune the network to a page, and estimate what `scanner` leaves unsaid."""
    model = ScanModel(scanner.scale or DEFAULT_SCALE, scanner.blur or 0, scanner.noise or 0, scanner.kernel)
    told_blur = None if scanner.blur is None and scanner.kernel is None else model.gaussian_blur
    crops = telling_crops(scan)
    bilevel = bool(((crops == 0) | (crops == WHITE)).all() and ((scan == 0) | (scan == WHITE)).all())
    origin = None if bilevel else block_origin(crops[:: len(crops) // 5 + 1])
    facts = known_facts(model.scale, told_blur, scanner.noise, jpeg=origin is not None, bilevel=bilevel)
    feed = {"layers": np.stack([input_layers(crop, origin) for crop in crops]), "facts": facts[None]}
    style, estimates = _session(builtin.estimator, {}).run(None, feed)
    blur, noise = (round(max(float(value), 0.0), 2) for value in estimates[0])
    model = replace(
        model,
        blur=blur if told_blur is None else model.blur,
        noise=noise if scanner.noise is None else model.noise,
    )
    if bilevel and told_blur is None:
        model = replace(model, blur=0.0)  # thresholding hides the blur, and a lone black pixel has to stay a dot
    return Guide(builtin, model, style[0], origin, bilevel)


@dataclass(frozen=True)
class Estimate:
    """What a page shows of its scanner and its paper."""

    blur: float
    noise: float
    jpeg: bool
    paper: tuple[int, int]  # its lowest and highest grey level across the page
    ink: tuple[int, int]
    light_on_dark: bool


def estimate_scanner(pixels: Plane, builtin: BuiltIn) -> Estimate:
    scan = luminance(pixels)
    guide = read_page(scan, builtin, Scanner())
    dark, paper, light = np.percentile(telling_crops(scan), [1, 50, 99], axis=(1, 2))
    light_on_dark = bool((light - paper).sum() > (paper - dark).sum())
    paper_range, ink_range = ((round(a.min()), round(a.max())) for a in (paper, light if light_on_dark else dark))
    return Estimate(
        guide.model.blur, guide.model.noise, guide.jpeg_origin is not None, paper_range, ink_range, light_on_dark
    )

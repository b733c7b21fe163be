"""Running a trained network: an estimator that reads a page's style, and a restorer tuned to that style."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnxruntime

from docsr_cli.image.grid import Plane, mirror
from docsr_cli.inverse.jpeg import BLOCK
from docsr_cli.network.inputs import from_unit

REACH = 16  # input pixels that the restorer sees around each one
CROP, CROPS = 88, 12  # the parts of a page that its style is read from: their side, as in training, and number
TILE = 320  # larger wastes less on the reach, and falls out of the cache
Restorer = Callable[[Plane], Plane]  # from input layers of even size to grey levels


def _session(graph: bytes, weights: Mapping[str, Plane]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
    if values:
        options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True, eq=False)
class Network:
    estimator: bytes  # ONNX: crops' layers and known facts -> the style, and the blur and noise
    restorers: Mapping[int, bytes]  # ONNX graphs without weights, by scale: layers -> fine pixels
    weights: Mapping[str, Plane]  # the restorers' weights, and how a style tunes them

    @cached_property
    def _estimator(self) -> onnxruntime.InferenceSession:
        return _session(self.estimator, {})

    def read(self, crops: list[Plane], facts: Plane) -> tuple[Plane, float, float]:
        """The style, blur and noise of the page whose crops have these layers."""
        style, estimates = self._estimator.run(None, {"layers": np.stack(crops), "facts": facts[None]})
        blur, noise = (round(max(float(value), 0.0), 2) for value in estimates[0])
        return style[0], blur, noise

    def restorer(self, style: Plane, scale: int) -> Restorer:
        """The style sets a gain and a bias for each channel. Folded into the weights, they cost nothing."""
        stored, graph = self.weights, self.restorers[scale]
        weights = {name: values for name, values in stored.items() if name.encode() in graph}
        for layer in (name.removesuffix(".tune.bias") for name in stored if name.endswith(".tune.bias")):
            gain, bias = np.split(stored[f"{layer}.tune.weight"] @ style + stored[f"{layer}.tune.bias"], 2)
            weights[f"{layer}.conv.weight"] = stored[f"{layer}.conv.weight"] * (1 + gain)[:, None, None, None]
            weights[f"{layer}.conv.bias"] = stored[f"{layer}.conv.bias"] * (1 + gain) + bias
        session = _session(graph, weights)
        return lambda layers: from_unit(session.run(None, {"layers": layers[None]})[0][0, 0])

    def to_arrays(self, name: str) -> dict[str, Plane]:
        graphs = {"estimator": self.estimator} | {f"restorer.{scale}": graph for scale, graph in self.restorers.items()}
        return {f"{name}.{part}": np.frombuffer(graph, np.uint8) for part, graph in graphs.items()} | {
            f"{name}.weights.{part}": values for part, values in self.weights.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Plane], name: str) -> "Network":
        def under(prefix: str) -> dict[str, Plane]:
            return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}

        restorers = {int(scale): graph.tobytes() for scale, graph in under(f"{name}.restorer.").items()}
        return cls(arrays[f"{name}.estimator"].tobytes(), restorers, under(f"{name}.weights."))


def telling_crops(page: Plane, side: int = CROP) -> Plane:
    """Up to `CROPS` parts of the page, spread over it in proportion to its detail."""
    rows, columns = (max(side // 2 - length, length % 2) for length in page.shape)
    page = mirror(page, ((0, rows), (0, columns)))
    height, width = (min(length, side) // 2 * 2 for length in page.shape)
    crops = [
        page[top : top + height, left : left + width]
        for top in _starts(page.shape[0] - height, side)
        for left in _starts(page.shape[1] - width, side)
    ]
    detail = np.cumsum([np.diff(crop[::4]).var() + 1e-3 for crop in crops])
    chosen = np.unique(np.searchsorted(detail, (np.arange(CROPS) + 0.5) / CROPS * detail[-1]))
    return np.stack([crops[k] for k in chosen])


def _starts(last: int, step: int) -> list[int]:
    """Where crops start so that they reach the far edge too, each on JPEG's block grid."""
    return sorted({*range(0, last + 1, step), last - last % BLOCK})

"""Running the trained networks in onnxruntime: the estimator, the U-Net that a style tunes, and the colour gates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnxruntime

from docsr_cli.image.grid import Plane
from docsr_cli.network.inputs import from_unit
from docsr_cli.network.statistics import statistics

REACH = 24  # input pixels around each one that the U-Net is shown; fewer are faster, and leave seams
STRIDE = 4  # of its coarsest level: its input's sides are multiples of this
TILE = 448  # input pixels a side that share a style; larger wastes less on the reach, and falls out of the cache
JOINED = "joined"  # the head for a page joined from frames; the others are named for their scales
WEIGHT_LEVELS = 63  # seven bits: with eight, sums overflow on processors without VNNI
type Restorer = Callable[[Plane], Plane]  # from input layers to grey levels


def open_session(graph: bytes | str, weights: Mapping[str, Plane] | None = None) -> onnxruntime.InferenceSession:
    """A single-threaded session for a model's bytes or file, with any weights that it leaves to be supplied."""
    onnxruntime.disable_telemetry_events()  # on Windows, the variable that `docsr_cli` sets is not enough
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # sessions are short, or inputs vary in size
    if weights:
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
        options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True)
class Readings:
    """What the estimator makes of each of some crops of a page."""

    styles: Plane
    traits: Plane  # of the scanner, each in units of about its usual error; see tools/train/pairs.py

    def scanner(self, weights: Plane) -> tuple[float, float, float]:
        """The blur, the noise, and the RMS change that codecs made, from a weighted mean.

        The blur is the sigma, in input pixels, of the Gaussian that dims detail as much as the scanner does.
        """
        blur, noise, compression = np.average(self.traits[:, :3], 0, weights).clip(0).tolist()
        return round(blur / 6, 2), round((noise / 1.5) ** 2, 2), round(compression**2, 2)

    def style(self, weights: Plane) -> Plane:
        return np.average(self.styles, 0, weights).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Network:
    """ONNX graphs and their weights, by the names that docs/training.md lists."""

    arrays: Mapping[str, Plane]

    @cached_property
    def _estimator(self) -> onnxruntime.InferenceSession:
        return open_session(self.arrays["estimator"].tobytes())

    @cached_property
    def _colour(self) -> onnxruntime.InferenceSession:
        return open_session(self.arrays["colour"].tobytes())

    def read(self, crops: list[Plane], conditions: Plane) -> Readings:
        inputs = {
            "layers": np.stack(crops),
            "statistics": np.stack([statistics(layers[0]) for layers in crops]),
            "conditions": np.tile(conditions, (len(crops), 1)),
        }
        return Readings(*self._estimator.run(None, inputs))

    def colour_gates(self, layers: Plane) -> Plane:
        return self._colour.run(None, {"layers": layers[None]})[0][0]

    def restorer(self, style: Plane, head: str) -> Restorer:
        """The style sets a gain and a bias for each channel. Folded into the weights, they cost nothing."""
        weights = {}
        for name, (weight, step) in self._convolutions.items():
            gain, bias = np.ones(len(weight), np.float32), self.arrays[f"{name}.bias"]
            if f"{name}.tune" in self.arrays:
                change, shift = np.split(self.arrays[f"{name}.tune"] @ np.append(style, np.float32(1)), 2)
                gain, bias = 1 + change, bias * (1 + change) + shift
            if step is None:
                weight = weight * gain[:, None, None, None]
            else:
                weights[f"{name}.step"] = step = step * np.maximum(np.abs(gain), 1e-3)
                weight = weight * np.sign(gain).astype(np.int8)[:, None, None, None]
                bias = np.rint(bias / (step * self.arrays[f"{name}.input_step"])).clip(-(2**30), 2**30).astype(np.int32)
            weights |= {f"{name}.weight": weight, f"{name}.bias": bias}
        session = open_session(self.arrays[f"restorer.{head}"].tobytes(), weights)
        return lambda layers: from_unit(session.run(None, {"layers": layers[None]})[0][0, 0])

    @cached_property
    def _convolutions(self) -> dict[str, tuple[Plane, Plane | None]]:
        """The weights of each. Those of an integer layer come with the step of each output channel."""
        return {
            name: (self.arrays[f"{name}.weight"], self.arrays.get(f"{name}.step"))
            for name in self.arrays["convolutions"].tolist()
        }

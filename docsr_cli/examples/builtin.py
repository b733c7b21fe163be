"""The built-in examples: rendered pages, and the guide network that was trained on thousands like them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from docsr_cli.examples.blender import Blender
from docsr_cli.grid import Plane
from docsr_cli.settings import SCALES


@dataclass(frozen=True, eq=False)
class BuiltIn:
    estimator: bytes  # ONNX: crops of a page and known facts -> its style, and its blur and noise
    restorers: Mapping[int, bytes]  # ONNX graphs without weights, by scale: input layers -> fine pixels
    weights: Mapping[str, Plane]  # the restorers' weights, and how a style tunes them
    blenders: Mapping[int, Blender]  # by scale, for the votes of a page on itself
    pages: Plane  # sharp 8-bit pages, for the published methods to search

    def to_arrays(self) -> dict[str, Plane]:
        graphs = {"estimator": self.estimator} | {f"restorer{scale}": graph for scale, graph in self.restorers.items()}
        return {
            **{name: np.frombuffer(graph, np.uint8) for name, graph in graphs.items()},
            **{f"weights.{name}": values for name, values in self.weights.items()},
            **{k: v for s, blender in self.blenders.items() for k, v in blender.to_arrays(f"blender{s}").items()},
            "pages": self.pages,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Plane]) -> "BuiltIn":
        return cls(
            estimator=arrays["estimator"].tobytes(),
            restorers={scale: arrays[f"restorer{scale}"].tobytes() for scale in SCALES},
            weights={name.removeprefix("weights."): arrays[name] for name in arrays if name.startswith("weights.")},
            blenders={scale: Blender.from_arrays(arrays, f"blender{scale}") for scale in SCALES},
            pages=arrays["pages"],
        )

"""The blender: how far to follow the examples' votes at each pixel, learned from pages whose truth is known.

It is a perceptron with two hidden layers, small enough to train in seconds on matrix products.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from docsr_cli.image.grid import Plane

CONTEXT = 2  # fine pixels that it sees around the block of one coarse pixel
HIDDEN = (96, 48)
UNIT = 16.0  # grey levels in one unit of a difference
BATCH, RATE = 512, 3e-3
PASSES = 8  # over the rows, at most; more learns a small page by heart


def feature_count(scale: int) -> int:
    return 2 * (scale + 2 * CONTEXT) ** 2 + 9 + 7


@dataclass(frozen=True)
class Blender:
    layers: tuple[Plane, ...]  # three weight matrices; the last row of each is its bias

    @staticmethod
    def shapes(scale: int) -> list[tuple[int, int]]:
        sizes = (feature_count(scale), *HIDDEN, scale**2)
        return [(inputs + 1, outputs) for inputs, outputs in zip(sizes, sizes[1:], strict=False)]

    def to_arrays(self, name: str) -> dict[str, Plane]:
        return {f"{name}.{depth}": layer for depth, layer in enumerate(self.layers)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Plane], name: str) -> Blender:
        return cls(tuple(arrays[f"{name}.{depth}"] for depth in range(len(HIDDEN) + 1)))

    def activations(self, rows: Plane) -> list[Plane]:
        """The input of each layer, then the output."""
        values = [rows]
        for layer in self.layers:
            value = values[-1] @ layer[:-1]
            value += layer[-1]
            values.append(value if layer is self.layers[-1] else np.maximum(value, 0, out=value))
        return values

    def gradients(self, rows: Plane, wanted: Plane, importance: Plane) -> list[Plane]:
        """Of sum importance |output - wanted|^2 / 2, for each layer."""
        *inputs, output = self.activations(rows)
        slope, gradients = (output - wanted) * importance[:, None], []
        for layer, values in zip(self.layers[::-1], inputs[::-1], strict=True):
            gradients.append(np.vstack([values.T @ slope, slope.sum(0)]))
            if values is not rows:
                slope = (slope @ layer[:-1].T) * (values > 0)
        return gradients[::-1]

    def corrections(self, rows: Plane) -> Plane:
        """For each row of features, what to add to its block of the estimate, in grey levels."""
        return self.activations(rows)[-1] * np.float32(UNIT)


@dataclass(frozen=True)
class Lesson:
    """From one scan of a known page: rows of features, and the corrections that would have been right."""

    rows: Plane
    corrections: Plane
    mismatch: float = 0.0  # of the search that cast the votes


def train(lessons: Sequence[Lesson], scale: int, *, steps: int) -> Blender:
    """Minimise each lesson's relative squared error by Adam, on rows whitened so that it converges in few steps."""
    lessons = [lesson for lesson in lessons if len(lesson.rows)]
    rows = np.concatenate([lesson.rows for lesson in lessons])
    corrections = np.concatenate([lesson.corrections for lesson in lessons])
    importance = np.concatenate(
        [np.full(len(lesson.rows), 100 / (np.mean(lesson.corrections**2) + 30), np.float32) for lesson in lessons]
    )
    steps = min(steps, PASSES * len(rows) // BATCH)
    rng = np.random.default_rng(0)
    sample = rows[:: len(rows) // 50_000 + 1]
    mean = sample.mean(0)
    variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean) / len(sample))
    whiten = (axes / (variances + 0.01) ** 0.35).astype(np.float32)
    for chunk in np.array_split(rows, 64):  # in place: the rows are most of `build-db`'s memory
        chunk[:] = (chunk - mean) @ whiten
    blender = Blender(
        tuple(rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in Blender.shapes(scale))
    )
    blender.layers[-1][:] = 0
    momenta, squares = ([np.zeros_like(layer) for layer in blender.layers] for _ in range(2))
    for step in range(1, steps + 1):
        batch = rng.integers(len(rows), size=BATCH)
        gradients = blender.gradients(rows[batch], corrections[batch] / np.float32(UNIT), importance[batch])
        rate = RATE * min(step / 100, 1 - step / steps)
        for layer, gradient, momentum, square in zip(blender.layers, gradients, momenta, squares, strict=True):
            momentum += 0.1 * (gradient - momentum) + 1e-20  # the floors keep dead units out of slow denormals
            square += 0.02 * (gradient * gradient - square) + 1e-12
            layer -= rate * momentum / np.sqrt(square)
    first = whiten @ blender.layers[0][:-1]
    return Blender((np.vstack([first, blender.layers[0][-1] - mean @ first]), *blender.layers[1:]))

import numpy as np
import pytest

from docsr_cli.patches.blender import Blender, feature_count


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    blender = Blender(tuple(rng.normal(0, 0.2, shape) for shape in Blender.shapes(2)))
    rows, wanted, importance = rng.normal(size=(9, feature_count(2))), rng.normal(size=(9, 4)), rng.random(9)

    def loss(layers):
        return (importance[:, None] * (Blender(layers).activations(rows)[-1] - wanted) ** 2).sum() / 2

    for depth, gradient in enumerate(blender.gradients(rows, wanted, importance)):
        step = rng.normal(0, 1e-7, gradient.shape)
        moved = tuple(layer + step if k == depth else layer for k, layer in enumerate(blender.layers))
        assert loss(moved) - loss(blender.layers) == pytest.approx(np.vdot(gradient, step), rel=1e-3)

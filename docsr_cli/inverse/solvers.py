"""Solvers: conjugate gradients, and the MAP estimate of one scan under a prior made of examples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from docsr_cli.image.grid import WHITE, Plane


class Operator(Protocol):
    """A linear map from the fine grid to the coarse one, and its transpose."""

    def forward(self, fine: Plane) -> Plane: ...

    def adjoint(self, coarse: Plane) -> Plane: ...


@dataclass(frozen=True)
class Votes:
    """A prior sum w |R f - x|^2 over examples x, which depends only on these sums at each fine pixel."""

    total: Plane  # of w x
    weight: Plane  # of w

    @classmethod
    def of(cls, page: Plane, weight: float) -> Votes:
        """A whole page as one example."""
        return cls(page * np.float32(weight), np.full_like(page, weight))

    def mean(self) -> Plane:
        return self.total / np.maximum(self.weight, 1e-6)


def conjugate_gradients(apply: Callable[[Plane], Plane], target: Plane, *, steps: int) -> Plane:
    """Solve apply(x) = target from x = 0, for a symmetric positive definite `apply`. Stops early once it is met."""
    solution, residual, direction = np.zeros_like(target), target.copy(), target.copy()
    energy = start = float(np.vdot(residual, residual))
    for _ in range(steps):
        if energy <= 1e-12 * start:
            break
        image = apply(direction)
        length = energy / float(np.vdot(direction, image))
        solution += length * direction
        residual -= length * image
        previous, energy = energy, float(np.vdot(residual, residual))
        direction = residual + energy / previous * direction
    return solution


def solve_map(miss: Plane, model: Operator, freedom: Plane, *, steps: int) -> Plane:
    """The f - mean that minimises |D f - scan|^2 + sum (f - mean)^2 / freedom, given miss = scan - D mean.

    This is eq. 4 of Datsenko and Elad: mean is that of the `Votes`, and freedom is 1 / (lambda weight).
    The answer is freedom D' z with (D freedom D' + I) z = miss, a system on the coarse grid.
    """

    def correction(z: Plane) -> Plane:
        return freedom * model.adjoint(z)

    return correction(conjugate_gradients(lambda z: model.forward(correction(z)) + z, miss, steps=steps))


def descend(
    gradient: Callable[[Plane], Plane], start: Plane, step_sizes: Iterable[Plane | float], *, momentum: bool
) -> Plane:
    """Gradient descent within the grey range, one step for each size; with `momentum`, Nesterov's."""
    current = ahead = start
    for count, size in enumerate(step_sizes):
        previous, current = current, np.clip(ahead - size * gradient(ahead), 0, WHITE)
        ahead = current + count / (count + 3) * (current - previous) if momentum else current
    return current

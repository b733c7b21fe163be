"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariances."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, MEMORY, DECAY = 0.95, 0.99, 0.01
SAMPLE, REFRESH = 2, 50  # steps between updates of the covariances, and of their eigenbases
WIDEST = 300  # a convolution with more inputs has one basis for its channels and another for its taps


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {})

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for parameter in self.param_groups[0]["params"]:
            if parameter.grad is not None:
                update = _update(self.state[parameter], _folded(parameter.grad))
                parameter.mul_(1 - DECAY * rate).sub_(update.reshape(parameter.shape), alpha=rate)
                parameter.grad = None


def _folded(gradient: Tensor) -> Tensor:
    if gradient.dim() < 4:
        return gradient
    return gradient.flatten(2 if gradient[0].numel() > WIDEST else 1).contiguous()


def _turned(tensor: Tensor, bases: Iterable[Tensor]) -> Tensor:
    """The tensor with each axis multiplied by its basis."""
    shape = tensor.shape
    for basis in bases:
        tensor = tensor.reshape(len(basis), -1).T @ basis
    return tensor.reshape(shape)


def _update(state: dict, gradient: Tensor) -> Tensor:
    """Adam's step. Its running means are kept in the eigenbases."""
    if not state:
        sides = gradient.shape if gradient.dim() > 1 else ()
        state.update(steps=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["covariances"] = [gradient.new_zeros(side, side) for side in sides]
        state["bases"] = [torch.eye(side, device=gradient.device) for side in sides]
    state["steps"] += 1
    steps, turned = state["steps"], _turned(gradient, state["bases"])
    state["mean"].lerp_(turned, 1 - MOMENTUM)
    state["square"].lerp_(turned.square(), 1 - MEMORY)
    spread = (state["square"] / (1 - MEMORY**steps)).sqrt_().add_(1e-8)
    update = _turned(state["mean"] / spread, (basis.T for basis in state["bases"]))
    if steps % SAMPLE == 0:
        for axis, covariance in enumerate(state["covariances"]):
            rows = gradient.movedim(axis, 0).flatten(1)
            covariance.addmm_(rows, rows.T, beta=MEMORY)
    if steps % REFRESH == 10:
        bases = [
            torch.linalg.eigh(c.double() + 1e-12 * b.T @ b)[1].float()
            for c, b in zip(state["covariances"], state["bases"], strict=True)
        ]
        changes = [old.T @ new for old, new in zip(state["bases"], bases, strict=True)]
        state["square"] = _turned(state["square"], (change.square() for change in changes))
        state.update(mean=_turned(state["mean"], changes), bases=bases)
    return update

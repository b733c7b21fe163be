"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariances."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, MEMORY, REFRESH = 0.95, 0.99, 40


class Soap:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.layers = [_Layer(parameter) for parameter in parameters]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for layer in self.layers:
            if layer.parameter.grad is not None:
                layer.step(rate)


class _Layer:
    def __init__(self, parameter: Tensor) -> None:
        self.parameter, self.steps = parameter, 0
        rows, columns = len(parameter), parameter[0].numel()
        self.mean, self.square = torch.zeros(rows, columns), torch.zeros(rows, columns)
        self.covariances = [torch.zeros(rows, rows), torch.zeros(columns, columns)]
        self.left, self.right = torch.eye(rows), torch.eye(columns)

    def step(self, rate: float) -> None:
        gradient = self.parameter.grad.reshape(self.mean.shape)
        self.parameter.grad = None
        self.steps += 1
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.square.lerp_((self.left.T @ gradient @ self.right).square(), 1 - MEMORY)
        spread = (self.square / (1 - MEMORY**self.steps)).sqrt() + 1e-8
        update = self.left @ (self.left.T @ self.mean @ self.right / spread) @ self.right.T
        self.parameter.mul_(1 - 0.01 * rate).sub_(update.reshape(self.parameter.shape), alpha=rate)
        self.covariances[0].addmm_(gradient, gradient.T, beta=MEMORY)
        self.covariances[1].addmm_(gradient.T, gradient, beta=MEMORY)
        if self.parameter.dim() > 1 and self.steps % REFRESH == 10:
            left, right = (torch.linalg.eigh(c + 1e-12 * torch.eye(len(c)))[1] for c in self.covariances)
            self.square = (left.T @ self.left).square() @ self.square @ (self.right.T @ right).square()
            self.left, self.right = left, right

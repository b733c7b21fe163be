"""The guide network: an estimator that reads a page's style, and a small U-Net that it tunes to that page."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SCALES = (2, 3, 4)
NARROW, WIDE = 32, 64  # channels at full and half resolution; together about 72,000 multiplications a pixel


class Estimator(nn.Module):
    """Pools parts of a page, and what is known of it, into one style vector."""

    def __init__(self) -> None:
        super().__init__()
        self.look = nn.Sequential(
            nn.Conv2d(6, 24, 4, 2), nn.ReLU(), nn.Conv2d(24, 32, 3, 2), nn.ReLU(), nn.Conv2d(32, 48, 3), nn.ReLU()
        )
        self.attend = nn.Conv2d(48, 2, 1)
        self.think = nn.Sequential(nn.Linear(2 * 48 + 9, 96), nn.SiLU(), nn.Linear(96, 48), nn.SiLU())
        self.scanner = nn.Linear(48, 2)

    def forward(self, layers: Tensor, facts: Tensor) -> tuple[Tensor, Tensor]:
        """The style, and the estimated blur and noise."""
        return self.judge(self.look(layers), facts)

    def judge(self, seen: Tensor, facts: Tensor) -> tuple[Tensor, Tensor]:
        pooled = self.attend(seen).flatten(2).softmax(2) @ seen.flatten(2).transpose(1, 2)
        style = self.think(torch.cat([functional.layer_norm(pooled.flatten(1), (96,)), facts], 1))
        return style, self.scanner(style) * torch.tensor([0.25, 4.0]) + torch.tensor([0.3, 3.0])


class Tuned(nn.Module):
    """A convolution whose gain and bias follow the style. For one page they fold into its weights."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2)
        self.tune = nn.Linear(48, 2 * outputs)
        nn.init.zeros_(self.tune.weight)
        nn.init.zeros_(self.tune.bias)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gain, bias = self.tune(style)[:, :, None, None].chunk(2, 1)
        return torch.addcmul(bias, self.conv(x), 1 + gain).relu_()


class Guide(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.estimator = Estimator()
        self.enter, self.near, self.down = Tuned(6, NARROW), Tuned(NARROW, NARROW), Tuned(NARROW, WIDE, 2, 2)
        self.far = nn.ModuleList(Tuned(WIDE, WIDE) for _ in range(2))
        self.far_sum = nn.ModuleList(nn.Conv2d(WIDE, WIDE, 3, padding=1) for _ in range(2))
        self.up = nn.Conv2d(WIDE, 4 * NARROW, 1)
        self.merge, self.leave = Tuned(NARROW, NARROW), Tuned(NARROW, NARROW)
        self.heads = nn.ModuleDict({str(s): nn.Conv2d(NARROW, s * s, 3, padding=1) for s in SCALES})
        for head in self.heads.values():
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)

    def forward(self, layers: Tensor, style: Tensor, scale: int) -> Tensor:
        return self.draw(layers, self.features(layers, style), scale)

    def features(self, layers: Tensor, style: Tensor) -> Tensor:
        near = self.near(self.enter(layers, style), style)
        far = self.down(near, style)
        for tuned, conv in zip(self.far, self.far_sum, strict=True):
            far = far + conv(tuned(far, style))
        both = near + functional.pixel_shuffle(self.up(far), 2)
        return self.leave(self.merge(both, style), style)

    def draw(self, layers: Tensor, features: Tensor, scale: int) -> Tensor:
        return functional.pixel_shuffle(self.heads[str(scale)](features) + layers[:, :1], scale)

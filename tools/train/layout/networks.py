"""The two networks in PyTorch."""

from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    nn.init.zeros_(layer.bias)
    return nn.Sequential(layer, nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layer = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.layer(x))


class SceneNetwork(nn.Module):
    """A U-Net. At half the size it gives logits of the sheet and the pictures, and what `brightest` lacks of paper."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 48, 64, 96)) -> None:
        super().__init__()
        steps = list(zip(widths, widths[1:], strict=False))
        self.stem = _convolution(6, widths[0], 4, 2)
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(fine, coarse, stride=2), *(Residual(coarse) for _ in range(1 + (coarse > 48))))
            for fine, coarse in steps
        )
        self.whole = nn.Sequential(_convolution(widths[-1], widths[-1], 1), nn.Conv2d(widths[-1], widths[-1], 1))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(Residual(fine) for fine, _ in steps)
        self.head = nn.Conv2d(widths[0], 5, 1)

    def forward(self, layers: Tensor) -> Tensor:
        skips = [self.stem(layers)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        x = x + self.whole(x.mean((2, 3), keepdim=True))
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            x = up(skips.pop() + functional.interpolate(narrow(x), scale_factor=2))
        return self.head(x).float() * x.new_tensor([2, 2, 0.25, 0.25, 0.25]).view(5, 1, 1)


class LetteringNetwork(nn.Module):
    """From a patch to logits of being print and of not being sideways, a score for being upright, and log height."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            _convolution(1, 16, 6, 2),
            _convolution(16, 32, stride=2),
            Residual(32),
            _convolution(32, 64, stride=2),
            Residual(64),
            _convolution(64, 96, stride=2),
            _convolution(96, 96, 1),
        )
        self.head = nn.Sequential(nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 4))

    def forward(self, patches: Tensor) -> Tensor:
        return self.head(self.features(patches).mean((2, 3))).float()

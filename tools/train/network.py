"""The network: an estimator that reads a page's style, and a U-Net that the style tunes to that page."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from docsr_cli.network.inputs import CONDITIONS, LAYERS
from docsr_cli.network.statistics import STATISTICS

HEADS = {"2": 2, "3": 3, "4": 4, "joined": 2}  # and the scale that each draws at
NEAR, MIDDLE, FAR = 32, 64, 96  # channels at full, half and quarter resolution: 165,000 multiplications a pixel
SEEN, POOLS, STYLE = 96, 3, 64
TRAITS = 10  # of the scanner; see `pairs.traits`


def _zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Conv2d | nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Estimator(nn.Module):
    """Pools a part of a page, and what is known of it, into one style vector."""

    def __init__(self) -> None:
        super().__init__()
        shapes = [(LAYERS, 48, 4, 2), (48, 48, 3, 1), (48, 64, 3, 2), (64, 64, 3, 1), (64, SEEN, 3, 1)]
        self.look = nn.ModuleList(nn.Conv2d(*shape) for shape in shapes)
        for conv in self.look:
            nn.init.kaiming_normal_(conv.weight)
        self.attend = nn.Conv2d(SEEN, POOLS, 1)
        self.think = nn.ModuleList([nn.Linear(POOLS * SEEN + CONDITIONS, 192), nn.Linear(192, 192)])
        self.survey = nn.Sequential(nn.Linear(STATISTICS, 128), nn.SiLU(), _zeroed(nn.Linear(128, 192)))
        self.rethink = nn.Sequential(nn.Linear(192, 192), nn.SiLU(), _zeroed(nn.Linear(192, 192)))
        self.style, self.traits = _zeroed(nn.Linear(192, STYLE)), nn.Linear(192, TRAITS)

    def forward(self, layers: Tensor, statistics: Tensor, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """The style, and the scanner's traits."""
        for conv in self.look:
            layers = conv(layers).relu_()
        with torch.autocast(layers.device.type, enabled=False):
            seen = layers.float()
            pooled = (self.attend(seen).flatten(2).softmax(2) @ seen.flatten(2).transpose(1, 2)).flatten(1)
            thought = torch.cat([functional.layer_norm((pooled + 0.01).sqrt(), (POOLS * SEEN,)), 2 * conditions], 1)
            thought = functional.silu(self.think[0](thought) + self.survey(statistics))
            thought = thought + functional.silu(self.think[1](thought))
            thought = thought + self.rethink(thought)
            return self.style(thought), self.traits(thought)


class Tuned(nn.Module):
    """A convolution whose gain and bias follow the style, and a ReLU. For one page they fold into its weights."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2)
        self.tune = _zeroed(nn.Linear(STYLE, 2 * outputs))

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gain, bias = self.tune(style)[:, :, None, None].chunk(2, 1)
        return torch.addcmul(bias, self.conv(x), 1 + gain).relu_()


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = Tuned(channels, channels), _zeroed(nn.Conv2d(channels, channels, 3, padding=1))

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        return x + self.second(self.first(x, style))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.estimator = Estimator()
        self.enter, self.near = Tuned(LAYERS, NEAR), Tuned(NEAR, NEAR)
        self.to_middle, self.to_far = Tuned(NEAR, MIDDLE, 2, 2), Tuned(MIDDLE, FAR, 2, 2)
        self.descent, self.ascent = (nn.ModuleList(Residual(MIDDLE) for _ in range(2)) for _ in range(2))
        self.far = nn.ModuleList(Residual(FAR) for _ in range(3))
        self.from_far, self.from_middle = _zeroed(nn.Conv2d(FAR, 4 * MIDDLE, 1)), nn.Conv2d(MIDDLE, 4 * NEAR, 1)
        self.polish, self.merge, self.leave = Residual(NEAR), Tuned(NEAR, NEAR), Tuned(NEAR, NEAR)
        self.heads = nn.ModuleDict({name: _zeroed(nn.Conv2d(NEAR, s * s, 3, padding=1)) for name, s in HEADS.items()})

    def features(self, layers: Tensor, style: Tensor) -> Tensor:
        """The layers' sides are multiples of 4."""

        def through(blocks: nn.ModuleList, x: Tensor) -> Tensor:
            for block in blocks:
                x = block(x, style)
            return x

        near = self.near(self.enter(layers, style), style)
        middle = through(self.descent, self.to_middle(near, style))
        far = through(self.far, self.to_far(middle, style))
        middle = through(self.ascent, middle + functional.pixel_shuffle(self.from_far(far), 2))
        near = self.polish(near + functional.pixel_shuffle(self.from_middle(middle), 2), style)
        return self.leave(self.merge(near, style), style)

    def draw(self, layers: Tensor, features: Tensor, head: str) -> Tensor:
        return functional.pixel_shuffle(self.heads[head](features) + layers[:, :1], HEADS[head])

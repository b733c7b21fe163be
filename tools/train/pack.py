"""Pack the networks, new blenders and the example pages as package data: `python -m tools.train.pack WORK`."""

import copy
import io
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from docsr_cli.network.runtime import Network
from docsr_cli.patches.builtin import BuiltIn
from tools.train.blenders import train_blenders
from tools.train.network import SCALES, Guide, Tuned
from tools.train.printing import render
from tools.train.train import trained

TARGET = Path(__file__).parents[2] / "docsr_cli/network/builtin.npz"
EXAMPLE_PAGES = 24


class PageEstimator(nn.Module):
    """The estimator, pooling a batch of crops as one page."""

    def __init__(self, guide: Guide) -> None:
        super().__init__()
        self.estimator = guide.estimator

    def forward(self, layers: Tensor, facts: Tensor) -> tuple[Tensor, Tensor]:
        return self.estimator.judge(self.estimator.look(layers).transpose(0, 1).flatten(1, 2)[None], facts)


class Folded(nn.Module):
    """A tuned convolution once the style is in its weights."""

    def __init__(self, tuned: Tuned) -> None:
        super().__init__()
        self.conv = tuned.conv

    def forward(self, x: Tensor, style: None) -> Tensor:
        return self.conv(x).relu()


class Restorer(Guide):
    """The U-Net at one scale, with the parameter names of `Guide`."""

    def __init__(self, guide: Guide, scale: int) -> None:
        super().__init__()
        self.load_state_dict(guide.state_dict())
        self.scale = scale
        for name, module in list(self.named_modules()):
            if isinstance(module, Tuned):
                self.set_submodule(name, Folded(copy.deepcopy(module)))

    def forward(self, layers: Tensor) -> Tensor:
        return self.draw(layers, self.features(layers, None), self.scale)


def graph(module: nn.Module, inputs: dict[str, Tensor]) -> onnx.ModelProto:
    file = io.BytesIO()
    axes = {"layers": {0: "crops", 2: "rows", 3: "columns"}}
    torch.onnx.export(module, tuple(inputs.values()), file, input_names=list(inputs), dynamic_axes=axes, dynamo=False)
    return onnx.load_from_string(file.getvalue())


def without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph alone: each page supplies its own weights."""
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, "supplied")
        tensor.ClearField("raw_data")
    return model


def exported(checkpoint: Path, scales: tuple[int, ...]) -> Network:
    guide, layers = trained(checkpoint).to(memory_format=torch.contiguous_format), torch.zeros(1, 6, 32, 32)
    restorers = {scale: without_weights(graph(Restorer(guide, scale), {"layers": layers})) for scale in scales}
    return Network(
        estimator=graph(PageEstimator(guide), {"layers": layers, "facts": torch.zeros(1, 9)}).SerializeToString(),
        restorers={scale: model.SerializeToString() for scale, model in restorers.items()},
        weights={name: values.numpy() for name, values in guide.state_dict().items() if "estimator" not in name},
    )


def pack(work: Path) -> None:
    pages = np.stack([render(seed) for seed in range(EXAMPLE_PAGES)])
    builtin = BuiltIn(exported(work / "guide.pt", SCALES), exported(work / "joiner.pt", (2,)), {}, pages)
    builtin = replace(builtin, blenders=train_blenders(builtin, work))
    np.savez(TARGET, **builtin.to_arrays())


if __name__ == "__main__":
    pack(Path(sys.argv[1]))

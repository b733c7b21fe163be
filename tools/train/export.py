"""From PyTorch to the arrays that `docsr_cli.network.runtime` runs. The U-Net becomes an 8-bit integer graph."""

import operator
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, fx, nn
from torch.nn import functional

from docsr_cli.image.grid import Plane
from docsr_cli.network.inputs import CONDITIONS, LAYERS
from docsr_cli.network.runtime import WEIGHT_LEVELS
from docsr_cli.network.statistics import STATISTICS
from tools.train.network import HEADS, Network, Tuned
from tools.train.pairs import Pair

FLOAT_PARTS = "estimator.", "heads."  # kept beside their graphs, for `imported`
CHANNEL_BLOCK = 16  # a float convolution with fewer outputs takes onnxruntime as long
OUTLIERS = 2e-6  # the share of activations that may be clipped at each end; fewer makes the steps coarser for the rest


def float_graph(module: nn.Module, inputs: dict[str, Tensor], axes: dict[str, list[int]]) -> Plane:
    """The module in ONNX, without the exporter's notes, which hold the paths of the source files."""
    free = {name: dict.fromkeys(named, torch.export.Dim.DYNAMIC) for name, named in axes.items()}
    model = torch.onnx.export(module.eval(), kwargs=inputs, dynamic_shapes=free, verbose=False).model_proto
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    return np.frombuffer(model.SerializeToString(), np.uint8)


class _Tracer(fx.Tracer):
    traced_func_name = "features"

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Tuned | nn.Conv2d)


@torch.no_grad()
def _ranges(network: Network, graph: fx.Graph, pairs: list[Pair]) -> dict[fx.Node, tuple[float, float]]:
    """The range of values that each step of the U-Net takes on these pairs."""
    extremes, keep = defaultdict(list), 500

    class Recorder(fx.Interpreter):
        def run_node(self, node: fx.Node) -> Tensor:
            value = super().run_node(node)
            if node.op.startswith("call"):
                flat = value.flatten()
                extremes[node].append((torch.stack([flat.topk(keep).values, (-flat).topk(keep).values]), len(flat)))
            return value

    for pair in pairs:
        scan, *surroundings = (torch.from_numpy(a[None].copy()) for a in (pair.scan, *pair.surroundings))
        Recorder(network, graph=graph).run(scan, network.estimator(*surroundings)[0])
    ranges = {}
    for node, seen in extremes.items():
        rank = int(OUTLIERS * sum(count for _, count in seen))
        high, low = torch.cat([values for values, _ in seen], 1).sort(descending=True).values[:, rank].tolist()
        ranges[node] = min(-low, 0), max(high, 1e-6)
    return ranges


class _Graph:
    """An ONNX graph under construction. Weights that a style changes are left for each page to supply."""

    def __init__(self) -> None:
        self.nodes, self.tensors, self.arrays, self.convolutions = [], [], {}, []

    def constant(self, value: Plane, supplied_as: str | None = None) -> str:
        tensor = numpy_helper.from_array(np.asarray(value), supplied_as or f"constant{len(self.tensors)}")
        if supplied_as:
            onnx.external_data_helper.set_external_data(tensor, "supplied")
            tensor.ClearField("raw_data")
        self.tensors.append(tensor)
        return tensor.name

    def add(self, kind: str, *inputs: str, **attributes: object) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [f"value{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def coding(self, low: float, high: float) -> tuple[np.float32, str, str]:
        """The step of the 8-bit code for this range, and the names of that step and of its zero."""
        step = np.float32((high - low) / 255)
        return step, self.constant(step), self.constant(np.uint8(round(-low / step)))

    def convolution(
        self, name: str, module: nn.Module, x: str, source: tuple | None, target: tuple, order: Plane
    ) -> str:
        """In integers if `source` gives the coding of `x`. Its output channels come in this order."""
        conv = module.conv if isinstance(module, Tuned) else module
        weight, bias = (values.detach().numpy()[order] for values in (conv.weight, conv.bias))
        geometry = {"pads": conv.padding * 2, "strides": conv.stride}
        self.convolutions.append(name)
        self.arrays |= {f"{name}.weight": weight, f"{name}.bias": bias}
        if isinstance(module, Tuned):
            self.arrays[f"{name}.tune"] = torch.column_stack([module.tune.weight, module.tune.bias]).detach().numpy()
        if source is None:
            x = self.add(
                "Conv", x, self.constant(weight, f"{name}.weight"), self.constant(bias, f"{name}.bias"), **geometry
            )
            return self.add("QuantizeLinear", x, *target[1:])  # a code that starts at zero is the ReLU
        step = np.maximum(np.abs(weight).max((1, 2, 3)), 1e-6) / np.float32(WEIGHT_LEVELS)
        weight = _rounded(weight / step[:, None, None, None])
        self.arrays |= {f"{name}.weight": weight, f"{name}.step": step, f"{name}.input_step": source[0]}
        coded = self.constant(weight, f"{name}.weight"), self.constant(step, f"{name}.step"), self.constant(np.int8(0))
        bias_name = self.constant(bias.astype(np.int32), f"{name}.bias")
        return self.add("QLinearConv", x, *source[1:], *coded, *target[1:], bias_name, **geometry)

    def shuffle(self, x: str, channels: int) -> str:
        """Depth to space, with channels last as the integer layers keep them, so that the outer transposes cancel."""
        x = self.add("Transpose", x, perm=[0, 2, 3, 1])
        x = self.add("Reshape", x, self.constant(np.int64([0, 0, 0, 2, 2 * channels])))
        x = self.add(
            "Reshape", self.add("Transpose", x, perm=[0, 1, 3, 2, 4]), self.constant(np.int64([0, 0, 0, -1, channels]))
        )
        width = self.add("Shape", x, start=3)
        shape = self.add("Concat", self.constant(np.int64([1, -1])), width, axis=0)
        return self.add("Transpose", self.add("Reshape", x, shape), perm=[0, 3, 1, 2])

    def finished(self, features: str, head: nn.Conv2d, scale: int) -> Plane:
        """The whole graph, with this head. It stays in floating point, since its output needs over eight bits."""
        nodes, tensors = len(self.nodes), len(self.tensors)
        group = 2 if 4 * scale**2 <= CHANNEL_BLOCK else 1
        weight, bias, own = _grouped(head, scale, group)
        drawn = self.add("Conv", features, *map(self.constant, (weight, bias)), pads=[1] * 4, strides=[group] * 2)
        pixels = self.add("Gather", "layers", self.constant(np.int64([0])), axis=1)
        pixels = self.add("Gather", self.add("SpaceToDepth", pixels, blocksize=group), self.constant(own), axis=1)
        page = self.add("DepthToSpace", self.add("Add", drawn, pixels), blocksize=group * scale)
        layers = helper.make_tensor_value_info("layers", TensorProto.FLOAT, [1, LAYERS, None, None])
        result = helper.make_tensor_value_info(page, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "restorer", [layers], [result], self.tensors)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        del self.nodes[nodes:], self.tensors[tensors:]
        return np.frombuffer(
            helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString(), np.uint8
        )


def _grouped(head: nn.Conv2d, scale: int, group: int) -> tuple[Plane, Plane, Plane]:
    """The head as one convolution for a square of `group` pixels a side, and which of them each output refines."""
    weight, bias = (values.detach().numpy() for values in (head.weight, head.bias))
    (down, right), (row, column) = np.divmod(np.indices((group * scale,) * 2).reshape(2, -1), scale)
    outputs = row * scale + column
    margins = [((0, 0), (y, group - 1 - y), (x, group - 1 - x)) for y, x in zip(down, right, strict=True)]
    return np.stack(list(map(np.pad, weight[outputs], margins, strict=True))), bias[outputs], down * group + right


def _rounded(weight: Plane) -> Plane:
    """Integers whose sum over each filter's taps is kept too, since flat paper sees only that sum."""
    taps = weight.reshape(*weight.shape[:2], -1)
    whole = np.rint(taps)
    short = np.rint((taps - whole).sum(2, keepdims=True))
    nearest_first = np.argsort(np.argsort(-(taps - whole) * np.sign(short), 2), 2)
    whole += np.sign(short) * (nearest_first < np.abs(short))
    return whole.clip(-WEIGHT_LEVELS, WEIGHT_LEVELS).reshape(weight.shape).astype(np.int8)


def _restorers(network: Network, pairs: list[Pair]) -> dict[str, Plane]:
    traced, graph = _Tracer().trace(network), _Graph()
    ranges, values = _ranges(network, traced, pairs), {}
    for node in traced.nodes:
        x, source = values.get(node.args[0], (None, None)) if node.args else (None, None)
        if node.op == "call_module":
            module, target = network.get_submodule(node.target), graph.coding(*ranges[node])
            order = np.arange(next(module.parameters()).shape[0])
            if next(iter(node.users)).target is functional.pixel_shuffle:
                order = graph.arrays[f"{node.target}.order"] = order.reshape(-1, 4).T.ravel()
            values[node] = graph.convolution(node.target, module, x or "layers", source, target, order), target
        elif node.target is functional.pixel_shuffle:
            values[node] = graph.shuffle(x, network.get_submodule(node.args[0].target).out_channels // 4), source
        elif node.target is operator.add:
            (other, coding), target = values[node.args[1]], graph.coding(*ranges[node])
            inputs = x, *source[1:], other, *coding[1:], *target[1:]
            values[node] = graph.add("QLinearAdd", *inputs, domain="com.microsoft"), target
    features = graph.add("DequantizeLinear", x, *source[1:])
    heads = {f"restorer.{name}": graph.finished(features, network.heads[name], scale) for name, scale in HEADS.items()}
    return graph.arrays | heads | {"convolutions": np.array(graph.convolutions)}


def exported(network: Network, calibration: list[Pair]) -> dict[str, Plane]:
    """The estimator and the U-Net."""
    shapes = {"layers": (LAYERS, 48, 48), "statistics": (STATISTICS,), "conditions": (CONDITIONS,)}
    example = {name: torch.zeros(2, *shape) for name, shape in shapes.items()}
    axes = {name: [0] for name in shapes} | {"layers": [0, 2, 3]}
    untouched = {name: values.numpy() for name, values in network.state_dict().items() if name.startswith(FLOAT_PARTS)}
    return {"estimator": float_graph(network.estimator, example, axes)} | _restorers(network, calibration) | untouched


def imported(arrays: Mapping[str, Plane]) -> Network:
    """The inverse of `exported`, but for its rounding, so that training can go on from shipped weights."""
    state = {name: values for name, values in arrays.items() if name.startswith(FLOAT_PARTS)}
    for name in arrays["convolutions"].tolist():
        weight = arrays[f"{name}.weight"] * arrays.get(f"{name}.step", np.ones(1))[:, None, None, None]
        order, conv = np.argsort(arrays.get(f"{name}.order", np.arange(len(weight)))), name
        if (tune := arrays.get(f"{name}.tune")) is not None:
            state, conv = (
                state | {f"{name}.tune.weight": tune[:, :-1], f"{name}.tune.bias": tune[:, -1]},
                f"{name}.conv",
            )
        state |= {f"{conv}.weight": weight[order], f"{conv}.bias": arrays[f"{name}.bias"][order]}
    network = Network()
    network.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
    return network

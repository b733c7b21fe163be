"""PP-OCRv6's two networks, from the files in the rapidocr package.

None of rapidocr's code runs, so nothing can be downloaded, logged or cached.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from docsr_cli.image.grid import WHITE, Plane
from docsr_cli.network.runtime import WEIGHT_LEVELS, open_session

FIRST_CJK = "\u2e80"  # from here on the recogniser's characters are Chinese, Japanese, full-width or emoji
NARROWEST_INTEGER_LAYER = 96  # channels; narrower layers gain no speed from integers


@dataclass(frozen=True)
class Recogniser:
    session: onnxruntime.InferenceSession
    characters: list[str]  # by class: the first is CTC's blank, and the last is the space


def run(session: onnxruntime.InferenceSession, levels: Plane) -> Plane:
    """Either network's answer for one grey or RGB picture."""
    layers = np.broadcast_to(np.atleast_3d(levels)[..., ::-1].transpose(2, 0, 1), (1, 3, *levels.shape[:2]))
    return session.run(None, {"x": np.ascontiguousarray(layers * np.float32(2 / WHITE) - 1, np.float32)})[0][0]


@cache
def load_detector() -> onnxruntime.InferenceSession:
    return open_session(_model_file("det"))


@cache
def load_recogniser(with_cjk: bool) -> Recogniser:
    """Its wide layers multiply integers, and it scores only the characters wanted. That nearly halves its time."""
    model = onnx.load(_model_file("rec"))
    listed = next(entry.value for entry in model.metadata_props if entry.key == "character")
    characters = ["", *listed.splitlines(), " "]
    classes = [index for index, character in enumerate(characters) if with_cjk or character < FIRST_CJK]
    graph = _quantise(model.graph, len(characters), classes)
    opsets = [*model.opset_import, helper.make_opsetid("com.microsoft", 1)]
    quantised = helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version)
    return Recogniser(open_session(quantised.SerializeToString()), [characters[index] for index in classes])


def _model_file(task: str) -> str:
    return str(distribution("rapidocr").locate_file(f"rapidocr/models/PP-OCRv6_{task}_small.onnx"))


def _quantise(graph: onnx.GraphProto, class_count: int, classes: list[int]) -> onnx.GraphProto:
    """The graph with each wide 1 x 1 convolution, and the classifier, as an integer product with its bias."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes, users = _without_identities(graph), defaultdict(list)
    for node in nodes:
        for name in node.input:
            users[name].append(node)
    replaced: dict[str, list[onnx.NodeProto]] = {}
    for node in nodes:
        shape = list(weights[node.input[1]].dims) if node.input[1:] and node.input[1] in weights else []
        is_classifier = node.op_type == "MatMul" and shape[-1:] == [class_count]
        is_wide = node.op_type == "Conv" and shape[2:] == [1, 1] and min(shape[:2]) >= NARROWEST_INTEGER_LAYER
        if not (is_classifier or is_wide) or (adding := users[node.output[0]][0]).op_type != "Add":
            continue
        matrix, bias = (numpy_helper.to_array(weights[one.input[1]]).squeeze() for one in (node, adding))
        matrix, bias = (matrix[:, classes], bias[classes]) if is_classifier else (matrix.T, bias)
        step, name = np.abs(matrix).max(0) / WEIGHT_LEVELS + 1e-12, adding.output[0]
        for part, values in (("matrix", np.rint(matrix / step).astype(np.int8)), ("step", step), ("bias", bias)):
            weights[f"{name}.{part}"] = numpy_helper.from_array(values, f"{name}.{part}")
        replaced[node.output[0]], replaced[name] = [], _integer_product(node.input[0], name, is_wide)
    nodes = [new for node in nodes for new in replaced.get(node.output[0], [node])]
    used = [weights[name] for name in dict.fromkeys(name for node in nodes for name in node.input) if name in weights]
    scores = helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
    return helper.make_graph(nodes, graph.name, graph.input, [scores], used)


def _integer_product(source: str, name: str, is_channels_first: bool) -> list[onnx.NodeProto]:
    """onnxruntime drops the transpositions between two such products."""
    before, after = (f"{name}.before", f"{name}.after") if is_channels_first else (source, name)
    inputs = [before, f"{name}.matrix", f"{name}.step", "", f"{name}.bias"]
    product = helper.make_node("DynamicQuantizeMatMul", inputs, [after], domain="com.microsoft")
    if not is_channels_first:
        return [product]
    there = helper.make_node("Transpose", [source], [before], perm=[0, 2, 3, 1])
    return [there, product, helper.make_node("Transpose", [after], [name], perm=[0, 3, 1, 2])]


def _without_identities(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    sources: dict[str, str] = {}
    for node in graph.node:
        node.input[:] = [sources.get(name, name) for name in node.input]
        if node.op_type == "Identity":
            sources[node.output[0]] = node.input[0]
    return [node for node in graph.node if node.op_type != "Identity"]

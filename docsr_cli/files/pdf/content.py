"""What a PDF page draws, as a tree that can be edited and written again, and as a list of the marks that it makes."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Literal

import pikepdf
from pikepdf import Dictionary, Matrix, Name, Rectangle

from docsr_cli.files.pdf.document import items_of

SHOW_TEXT = {"Tj", "TJ", "'", '"'}
BUILD_PATH = {"m", "l", "c", "v", "y", "re"}
PAINT_PATH = {"S", "s", "f", "F", "f*", "B", "B*", "b", "b*"}
FILL_PATH = PAINT_PATH - {"S", "s"}
INVISIBLE_TEXT = (3, 7)  # rendering modes; OCR programs write their text layer so
NEUTRAL_STATE = {"/ca": 1, "/BM": Name.Normal, "/SMask": Name("/None"), "/TR": Name.Identity, "/TR2": Name.Default}
DEEPEST_EXPRESSION = 8  # of visibility; a damaged one may hold itself
UNIT_SQUARE = Rectangle(0, 0, 1, 1)
EVERYWHERE = Rectangle(-1e9, -1e9, 1e9, 1e9)


@dataclass(eq=False)
class Node:
    """An instruction; or a group of them, which is the page, a form, or all between q and Q."""

    instruction: Any = None  # or the bytes of several
    children: list[Node] | None = None
    matrix: Matrix = field(default_factory=Matrix)  # in force where a mark or a group starts
    form: Any = None
    resources: Any = None  # of the page or form
    is_edited: bool = False
    added: dict[str, dict[str, Any]] = field(default_factory=dict)  # new resources, by category and name


@dataclass(frozen=True)
class State:
    matrix: Matrix
    clip: Rectangle  # its bounds, in the page's own space
    is_plain: bool = True  # the clip is a rectangle, and paint is opaque
    text_mode: int = 0
    font: tuple[Node, ...] = ()  # the route to the instruction that chose it


@dataclass(frozen=True, eq=False)
class Mark:
    kind: Literal["image", "text", "hidden text", "drawing", "missing"]
    route: tuple[Node, ...]  # from the page down to its instruction
    state: State
    image: Any = None  # its stream, or the dictionary of an inline image
    letters: int = 0
    solid: Rectangle | None = None  # what a drawing hides, if it is a filled, opaque box


@dataclass
class Content:
    root: Node
    marks: list[Mark]  # in the order of drawing, without those on layers that are switched off


def read_content(pdf: pikepdf.Pdf, page: pikepdf.Page) -> Content:
    root = Node(children=[], resources=_dictionary(page.obj.get("/Resources")))
    return Content(root, list(_follow(pdf, page, (root,), State(Matrix(), EVERYWHERE))))


def substitute(route: tuple[Node, ...], nodes: list[Node]) -> None:
    """Put `nodes` in place of the one at the end of the route."""
    siblings = route[-2].children or []
    position = siblings.index(route[-1])
    siblings[position : position + 1] = nodes
    for group in route[:-1]:
        group.is_edited = True


def erase(route: tuple[Node, ...]) -> None:
    route[-1].instruction = b""
    for group in route[:-1]:
        group.is_edited = True


def cut_after(route: tuple[Node, ...]) -> None:
    """Drop all that is drawn later."""
    for group, child in zip(route, route[1:], strict=False):
        siblings = group.children or []
        del siblings[siblings.index(child) + 1 :]
        group.is_edited = True


def operator(matrix: Matrix) -> bytes:
    return " ".join([*(f"{value:.10f}" for value in matrix.shorthand), "cm"]).encode()


def written(pdf: pikepdf.Pdf, holder: Node) -> tuple[bytes, Dictionary]:
    """The content stream of a page or form, and resources that hold only the images and forms that it draws.

    An edited form becomes a new one, since other pages may draw the old.
    """
    categories = {key: dict(_dictionary(holder.resources.get(key)).items()) | new for key, new in holder.added.items()}
    available = categories.pop("/XObject", None) or _dictionary(holder.resources.get("/XObject"))
    drawn: dict[str, Any] = {}

    def flattened(group: Node) -> Iterator[Any]:
        for node in group.children or []:
            if node.form is not None and node.is_edited:
                name = fresh_name("/Form", available, drawn)
                drawn[name] = _rewritten_form(pdf, node)
                yield f"{name} Do".encode()
            elif node.form is None and node.children is not None:
                yield from (b"q", *flattened(node), b"Q")
            else:
                drawn.update({name: available[name] for name in _names_drawn(node) if name in available})
                yield node.instruction

    runs = groupby(flattened(holder), lambda instruction: isinstance(instruction, bytes))
    parts = [b"\n".join(run) if is_bytes else pikepdf.unparse_content_stream(list(run)) for is_bytes, run in runs]
    entries = dict(holder.resources.items()) | {key: Dictionary(one) for key, one in categories.items()}
    return b"\n".join(parts), Dictionary(entries | {"/XObject": Dictionary(drawn)})


def fresh_name(prefix: str, *taken: Any) -> str:
    number = 0
    while any(f"{prefix}{number}" in names for names in taken):
        number += 1
    return f"{prefix}{number}"


def _rewritten_form(pdf: pikepdf.Pdf, node: Node) -> pikepdf.Stream:
    data, resources = written(pdf, node)
    entries = {key: value for key, value in node.form.items() if key not in ("/Length", "/Filter", "/DecodeParms")}
    return pdf.make_stream(data, Dictionary(entries | {"/Resources": resources}))


def _names_drawn(node: Node) -> Iterator[str]:
    """A form without resources of its own uses those around it."""
    if str(getattr(node.instruction, "operator", "")) == "Do":
        yield from map(str, node.instruction.operands)
    if node.form is None or "/Resources" not in node.form:
        for child in node.children or []:
            yield from _names_drawn(child)


def _follow(pdf: pikepdf.Pdf, stream: Any, route: tuple[Node, ...], state: State) -> Iterator[Mark]:
    """Fill the page or form at the end of the route with its nodes."""
    resources = route[-1].resources
    saved: list[tuple[tuple[Node, ...], State]] = []
    path: list[tuple[str, Any]] = []
    hidden: list[bool] = []  # for each open section of marked content

    def resource(category: str, name: Any) -> Any:
        return _dictionary(resources.get(category)).get(name) if isinstance(name, Name) else None

    with warnings.catch_warnings(action="ignore"):  # of operands left over at the end, which viewers drop too
        instructions = pikepdf.parse_content_stream(stream)
    for instruction in instructions:
        name, operands = str(instruction.operator), list[Any](instruction.operands)
        if name == "Q":
            route, state = saved.pop() if saved else (route, state)
            continue
        node = Node(instruction, matrix=state.matrix)
        route[-1].children.append(node)  # type: ignore[union-attr]
        if name in BUILD_PATH:
            path.append((name, operands))
        elif name == "q":
            saved.append((route, state))
            node.children, route = [], (*route, node)
        elif name == "cm" and len(numbers := _numbers(operands)) == 6:
            state = replace(state, matrix=Matrix(*numbers) @ state.matrix)
        elif name == "Tr" and (numbers := _numbers(operands)):
            state = replace(state, text_mode=int(numbers[0]))
        elif name == "Tf":
            state = replace(state, font=(*route, node))
        elif name == "gs" and operands:
            entries = _dictionary(resource("/ExtGState", operands[0]))
            if any(entries.get(key, usual) != usual for key, usual in NEUTRAL_STATE.items()):
                state = replace(state, is_plain=False)
        elif name in ("W", "W*"):
            state = _clipped(state, path)
        elif name in ("BMC", "BDC"):
            is_layer = len(operands) == 2 and operands[0] == Name.OC
            hidden.append(is_layer and _is_off(pdf, resource("/Properties", operands[1])))
        elif name == "EMC":
            del hidden[-1:]
        elif name in PAINT_PATH or name in ("n", "sh"):
            if (name == "sh" or (path and name != "n")) and not any(hidden):
                box = _clipped(state, path) if name in FILL_PATH and len(path) <= 5 else None
                yield Mark("drawing", (*route, node), state, solid=box.clip if box and box.is_plain else None)
            path = []
        elif any(hidden) or not operands:
            continue
        elif name in SHOW_TEXT:
            strings = operands[-1] if isinstance(operands[-1], pikepdf.Array) else operands
            letters = sum(len(bytes(one)) for one in strings if isinstance(one, pikepdf.String))
            yield Mark(
                "hidden text" if state.text_mode in INVISIBLE_TEXT else "text", (*route, node), state, None, letters
            )
        elif name == "INLINE IMAGE":
            yield Mark("image", (*route, node), state, operands[0].obj)
        elif name == "Do":
            if not isinstance(drawn := resource("/XObject", operands[0]), pikepdf.Stream):
                yield Mark("missing", (*route, node), state)
            elif _is_off(pdf, drawn.get("/OC")):
                continue
            elif drawn.get("/Subtype") == Name.Image:
                yield Mark("image", (*route, node), state, drawn)
            elif all(one.form is None or one.form.objgen != drawn.objgen for one in route):
                node.children, node.form, node.resources = [], drawn, _dictionary(drawn.get("/Resources", resources))
                yield from _follow(pdf, drawn, (*route, node), _inside(drawn, state))


def _inside(form: Any, state: State) -> State:
    numbers, box = (_numbers(form.get(key, ())) for key in ("/Matrix", "/BBox"))
    state = replace(state, matrix=Matrix(*numbers) @ state.matrix) if len(numbers) == 6 else state
    return _clipped(state, [("re", [*box[:2], box[2] - box[0], box[3] - box[1]])]) if len(box) == 4 else state


def _clipped(state: State, path: list[tuple[str, Any]]) -> State:
    points: list[tuple[float, float]] = []
    for name, operands in path:
        numbers = _numbers(operands)
        if name == "re" and len(numbers) == 4:
            left, bottom, width, height = numbers
            points += [(left + across, bottom + up) for across in (0, width) for up in (0, height)]
        else:
            points += zip(numbers[::2], numbers[1::2], strict=False)
    if not points:
        return state
    across, up = zip(*(state.matrix.transform(point) for point in points), strict=True)
    corners = {(round(x, 2), round(y, 2)) for x, y in zip(across, up, strict=True)}
    is_rectangle = len(corners) == 4 and all(len(set(values)) == 2 for values in zip(*corners, strict=True))
    clip = overlap(state.clip, Rectangle(min(across), min(up), max(across), max(up)))
    return replace(state, clip=clip, is_plain=state.is_plain and is_rectangle)


def overlap(one: Rectangle, other: Rectangle) -> Rectangle:
    """It has no area if they are apart."""
    left, bottom = max(one.llx, other.llx), max(one.lly, other.lly)
    return Rectangle(left, bottom, max(min(one.urx, other.urx), left), max(min(one.ury, other.ury), bottom))


def _is_off(pdf: pikepdf.Pdf, layer: Any) -> bool:
    """Whether optional content is hidden when the document opens."""
    if not isinstance(layer, Dictionary):
        return False
    if layer.get("/Type") == Name.OCMD:
        if isinstance(layer.get("/VE"), pikepdf.Array):
            return not _holds(pdf, layer.VE)
        groups = layer.get("/OCGs")
        members = [one for one in items_of(groups) or [groups] if isinstance(one, Dictionary)]
        policy = str(layer.get("/P", Name.AnyOn))
        matches = [_is_group_off(pdf, member) == policy.endswith("Off") for member in members]
        return bool(members) and not (all if policy.startswith("/All") else any)(matches)
    return _is_group_off(pdf, layer)


def _holds(pdf: pikepdf.Pdf, expression: Any, depth: int = 0) -> bool:
    """The value of a visibility expression (ISO 32000, 8.11.2.2)."""
    if isinstance(expression, Dictionary):
        return not _is_group_off(pdf, expression)
    if depth > DEEPEST_EXPRESSION or not (terms := items_of(expression)):
        return True
    values = [_holds(pdf, term, depth + 1) for term in terms[1:] if term is not None]
    return not any(values) if terms[0] == Name.Not else any(values) if terms[0] == Name.Or else all(values)


def _is_group_off(pdf: pikepdf.Pdf, layer: Any) -> bool:
    usual = _dictionary(_dictionary(pdf.Root.get("/OCProperties")).get("/D"))
    is_on, is_off = (any(one.objgen == layer.objgen for one in usual.get(key, ()) if one) for key in ("/ON", "/OFF"))
    return is_off or (usual.get("/BaseState") == Name.OFF and not is_on)


def _dictionary(value: Any) -> Any:
    return value if isinstance(value, Dictionary) else Dictionary()


def _numbers(operands: Any) -> list[float]:
    try:
        return [float(value) for value in operands]
    except TypeError, ValueError:
        return []

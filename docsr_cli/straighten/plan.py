"""Deciding how to straighten a page, and checking the decision: flattened, only turned, or left as it is."""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import WHITE, resize, smooth
from docsr_cli.network.lettering import survey_lettering
from docsr_cli.network.scene import to_log
from docsr_cli.straighten.curves import Curve, crookedness, move_curves
from docsr_cli.straighten.direction import find_turns
from docsr_cli.straighten.flattening import flatten
from docsr_cli.straighten.outline import Outline, find_outline
from docsr_cli.straighten.skew import estimate_skew
from docsr_cli.straighten.view import View
from docsr_cli.straighten.warp import Warp

STRAIGHT_DEGREES = 0.15  # less skew than this is not worth a resampling
PROMINENT = 1.6  # times a usual angle's score: below it nothing on the page runs one way
SQUEEZED = 0.2  # of its usual area in the image: a part of the sheet that has less was fitted to a false edge
USUAL_LETTER = 1 / 180  # of the page's longer side, where the print does not say
CROOKED = 1.0  # errors of tracing by which lines must stray before they alone call for flattening
STRAIGHTER = 0.5  # and the share of that which flattening may then leave
UNLIKE = 0.1  # a difference of brightness, as a share, that is more than paper's own unevenness
BENT = 0.005  # of a sheet's size: how far a scan's edges may be from a rectangle's
FILLS_SCAN = 0.7  # of the image: a straight sheet that covers more is not cut from its border
WIDEST = 0.25  # of the sheet: print so far beyond its edge is taken in, and print further off forbids cutting
GRAIN = 16  # grey levels by which a desk's own pattern varies, and which print exceeds
SURE_PRINT = 7.5  # the lettering network's logit: a line of print exceeds it, and a desk's pattern hardly ever
MARK = 0.08  # of the paper's brightness: a corner that differs by less is blank, and may be turned out of the frame


@dataclass(frozen=True)
class Straightening:
    warp: Warp
    notes: tuple[str, ...] = ()  # for the user: what was left undone, and why
    is_cut: bool = False  # from its surroundings


def plan_straightening(view: View, *, is_scan: bool = False, why_not_flatten: str | None = None) -> Straightening:
    """`is_scan` says that the page has a true resolution, so that its border is a scanner's and no desk."""
    as_it_is = Warp.none(view.shape)
    degrees, prominence = estimate_skew(view.detail * view.on_sheet)
    is_askew = prominence > PROMINENT and abs(degrees) >= STRAIGHT_DEGREES
    turn = _keeping_marks(view, as_it_is.turned(degrees)) if is_askew else as_it_is
    lettering, outline = view.lettering(turn), find_outline(view.log_colour, view.scene.sheet)
    if lettering.letter_px is None and not (outline and all(outline.sides)):
        return Straightening(as_it_is, ("it is not straightened: it shows no print and no sheet",))
    letter_px = lettering.letter_px or USUAL_LETTER * max(view.shape)
    lines = view.trace(turn, letter_px)
    if is_askew and _crookedness(lines, turn) > max(_crookedness(lines, as_it_is), CROOKED / 2):
        turn = as_it_is
    plan = _flatten_checked(view, outline, turn, lines, letter_px, is_scan) if outline else Straightening(turn)
    if why_not_flatten and plan.is_cut:
        plan = _only_turned(turn, why_not_flatten)
    turns = find_turns(view, plan.warp, view.lettering(plan.warp) if plan.warp.surface else lettering)
    notes = ("its print does not show which way is up",) if turns is None else ()
    return Straightening(plan.warp.turned(90 * (turns or 0)), plan.notes + notes, plan.is_cut)


def _only_turned(turn: Warp, cause: str) -> Straightening:
    return Straightening(turn, (f"it is not flattened: {cause}",))


def _flatten_checked(
    view: View, outline: Outline, turn: Warp, lines: list[Curve], letter_px: float, is_scan: bool
) -> Straightening:
    edges, is_on_desk, is_lit = (
        [side for side in outline.sides if side],
        _has_surroundings(view),
        _has_uneven_light(view),
    )
    is_whole = len(edges) == 4 and (is_on_desk or is_lit)
    is_sheet = is_whole or (len(edges) > 1 and is_on_desk and is_lit and not is_scan)
    if _crookedness(lines, turn) < CROOKED and not (is_whole and _is_bent(edges, outline)):
        is_in_frame = outline.cover > FILLS_SCAN and turn.quarter_turns is not None
        if is_scan or is_in_frame or not (is_sheet and is_on_desk):
            return Straightening(turn)
        if not is_lit:
            rim = turn.from_image(np.concatenate([edge.points for edge in edges]))
            return _keeping_print(view, turn.cut(rim.min(0), rim.max(0)), turn)
    for follows_edges in (True, False) if edges else (True,):  # a book's edges may be those of other leaves
        flat = flatten(view, outline, turn, lines, letter_px, follows_edges=follows_edges)
        moved = zip(lines, move_curves(lines, flat.warp.from_image), strict=True)
        within = [line for line, on_result in moved if np.abs(on_result.points - 0.5).max() < 0.5]
        before, after = (_crookedness(within + flat.lines, warp) for warp in (turn, flat.warp))
        # By its lines alone a page must gain much, since handwriting wanders on flat paper too.
        most = max(before, CROOKED / 2) if is_sheet and follows_edges else min(STRAIGHTER * before, CROOKED)
        if after > most:
            break
        if _is_paper(flat.warp):
            return _keeping_print(view, flat.warp, turn)
    if is_whole or (is_on_desk and not is_scan):
        return _only_turned(turn, "no shape was found that makes its lines straighter")
    return Straightening(turn)


def _has_surroundings(view: View) -> bool:
    """Whether what lies around the sheet has another colour than its paper, as a printed frame's margin has not."""
    sheet, light = view.scene.sheet > 0.5, to_log(view.scene.light / WHITE)
    around = np.atleast_3d(resize(view.log_colour, sheet.shape, cv2.INTER_AREA))[~sheet]
    return bool(len(around) and np.median(np.abs(around - np.median(light[sheet], 0)).max(1)) > UNLIKE)


def _has_uneven_light(view: View) -> bool:
    """A scanner's is even."""
    dim, bright = np.percentile(to_log(view.scene.light / WHITE)[view.scene.sheet > 0.5], (10, 90), 0)
    return bool((bright - dim).max() > UNLIKE)


def _crookedness(lines: list[Curve], warp: Warp) -> float:
    return crookedness(move_curves(lines, lambda points: warp.from_image(points) * warp.size))


def _is_bent(edges: list[Curve], outline: Outline) -> bool:
    """Whether no rectangle has these edges."""
    runs = [(edge.points - edge.points.mean(0)) @ (1, 1j) * (1 if edge.axis else 1j) for edge in edges]
    places = np.concatenate(runs)
    across = (places * np.exp(-0.5j * np.angle(np.square(places).sum()))).imag
    return bool(np.sqrt(np.mean(across**2)) > BENT * cv2.contourArea(outline.corners.astype(np.float32)) ** 0.5)


def _is_paper(warp: Warp) -> bool:
    """Whether no part is folded over, or squeezed far more than a camera's slant would."""
    mesh = warp.to_image(np.stack(np.meshgrid(*[np.linspace(0, 1, 17)] * 2), -1)) @ (1, 1j)
    areas = (np.diff(mesh, axis=1)[1:].conj() * np.diff(mesh, axis=0)[:, 1:]).imag
    return bool(areas.min() > SQUEEZED * np.median(areas) > 0)


def _keeping_print(view: View, warp: Warp, turn: Warp) -> Straightening:
    """The cut, widened to take in any print that shows when the sheet is made blank."""
    along = np.linspace(0, 1, 24)
    rim = np.r_[np.c_[along, 0 * along], np.c_[0 * along + 1, along]]
    polygon = np.rint(warp.to_image(np.r_[rim, 1 - rim])).astype(np.int32)
    blank = resize(luminance(view.scene.light), view.shape, cv2.INTER_LINEAR).astype(np.uint8)
    grey = turn.resample(np.where(cv2.fillPoly(np.zeros_like(blank), [polygon], 1), blank, view.grey))
    found = survey_lettering(grey)
    is_print = found.sureness > SURE_PRINT
    for k in np.flatnonzero(is_print):  # it must also ink as much as a letter or two
        square = cv2.getRectSubPix(grey, (int(found.sides[k]),) * 2, found.centres[k])
        is_print[k] = np.count_nonzero(cv2.absdiff(square, cv2.medianBlur(square, 15)) > GRAIN) > found.heights[k] ** 2
    if not is_print.any():
        return Straightening(warp, is_cut=True)
    reach = found.sides[is_print, None, None] / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    places = warp.from_image(turn.to_image((found.centres[is_print, None] + reach).reshape(-1, 2) / turn.size))
    low, high = np.minimum(places.min(0), 0), np.maximum(places.max(0), 1)
    if max(*-low, *high - 1) > WIDEST or not _is_paper(warp.cut(low, high)):
        return _only_turned(turn, "there is print beside the sheet")
    return Straightening(warp.cut(low, high), ("it is cut wide: there is print beside the sheet",), is_cut=True)


def _keeping_marks(view: View, turn: Warp) -> Warp:
    """The turn, with the image's own size, widened only where a corner that is not blank would be lost."""
    grey = smooth(view.log_grey, 0.7)
    marks = np.abs(grey - np.median(grey[::8, ::8])) > MARK
    if not len(y := np.flatnonzero(marks.any(1))):
        return turn
    first, last = marks.argmax(1)[y], marks.shape[1] - 1 - marks[:, ::-1].argmax(1)[y]
    places = turn.from_image(np.r_[np.c_[first, y], np.c_[last, y]].astype(float))
    margin = 4 / np.array(turn.size)
    return turn.cut(np.minimum(places.min(0) - margin, 0), np.maximum(places.max(0) + margin, 1))

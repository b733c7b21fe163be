"""Straightening a `Page`: the plan is made from the scan, and carried out on what was restored from it."""

from dataclasses import replace

import numpy as np

from docsr_cli.finish.maps import as_light, grey_of
from docsr_cli.finish.resampling import eight_bit, resampled
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Dpi, Page, is_placeholder
from docsr_cli.image.paper import Paper
from docsr_cli.image.transform import Corners
from docsr_cli.straighten.plan import Straightening, plan_straightening
from docsr_cli.straighten.view import View
from docsr_cli.straighten.warp import Warp

SAME_PAPER = 0.06  # by so much a flattened sheet's proportions may be off; A4's and Letter's differ by 0.09
ALIASING = 1.3  # a page that shrinks by more is averaged first


def plan_page(scan: Page, paper: Paper | None = None, pinned_by: str | None = None) -> Straightening:
    """A sheet that has about the proportions of `paper` is given them exactly."""
    light = as_light(on_white(scan))
    view = View.of(grey_of(light) if scan.channels == 4 else light, _pixel_height(scan.dpi))
    plan = plan_straightening(view, is_scan=bool(scan.dpi and not is_placeholder(scan.dpi)), why_not_flatten=pinned_by)
    if paper and plan.warp.surface:
        (width, height), (paper_width, paper_height) = plan.warp.size, paper.inches(plan.warp.size)
        stretch = (paper_width / paper_height * height / width) ** 0.5
        if abs(2 * np.log(stretch)) < SAME_PAPER:
            return replace(plan, warp=replace(plan.warp, size=(width * stretch, height / stretch)))
    return plan


def straightened_size(warp: Warp, size: tuple[int, int], dpi: Dpi | None) -> tuple[tuple[int, int], Dpi | None]:
    """The size and the resolution that a page of this size and resolution comes to have, in square pixels."""
    tall = _pixel_height(dpi)
    zoom_x, zoom_y = size[0] * max(1 / tall, 1) / warp.shape[1], size[1] * max(tall, 1) / warp.shape[0]
    if round(warp.degrees / 90) % 2:
        zoom_x, zoom_y = zoom_y, zoom_x
    if warp.surface:
        zoom_x = zoom_y
    size = max(round(warp.size[0] * zoom_x), 1), max(round(warp.size[1] * zoom_y), 1)
    return size, dpi and (dpi if tall == 1 and warp.quarter_turns == 0 else (max(dpi), max(dpi)))


def _pixel_height(dpi: Dpi | None) -> float:
    """In pixel widths. A PDF's rounded page size leaves its pixels a little off square, and that is passed over."""
    return dpi[0] / dpi[1] if dpi and abs(dpi[0] / dpi[1] - 1) > 0.01 else 1


def straighten_scan(scan: Page, warp: Warp) -> Page:
    """At its own scale and depth, to compare with the result."""
    moved = straighten_page(scan, warp, straightened_size(warp, scan.size, scan.dpi)[0])
    return replace(moved, pixels=moved.pixels >= 128) if scan.bits == 1 else moved


def straighten_page(page: Page, warp: Warp, size: tuple[int, int]) -> Page:
    """The page through the warp, at this size. 1-bit pixels become 8-bit."""

    def move(plane: Plane) -> Plane:
        if (turns := warp.quarter_turns) is not None:
            return resampled(np.rot90(plane, turns), size)
        plane = np.ascontiguousarray(eight_bit(plane))
        zoom = (size[0] * size[1] / np.prod(warp.size)) ** 0.5
        needed = max(round(zoom * warp.shape[1]), 1), max(round(zoom * warp.shape[0]), 1)
        is_finer = max(plane.shape[1] / needed[0], len(plane) / needed[1]) > ALIASING
        return warp.resample(resampled(plane, needed) if is_finer else plane, size)

    moved = replace(page, letters=None).turned(move)
    return moved if warp.quarter_turns == 0 else replace(moved, transform=page.transform.then(warp))


def corners_on_scan(plan: Straightening) -> Corners:
    """Where the result is to lie. A sheet that is cut out lies square and within the scan's bounds."""
    warp = plan.warp
    if plan.is_cut:
        frame = Warp.none(warp.shape).turned(90 * round(warp.degrees / 90))
        share = np.divide(warp.size, frame.size)
        share /= max(*share, 1)
        warp = frame.cut(0.5 - share / 2, 0.5 + share / 2)
    top_left, top_right, bottom_left = map(tuple, warp.backward(np.array([(0, 0), (1, 0), (0, 1)])).tolist())
    return Corners(top_left, top_right, bottom_left, plan.is_cut)

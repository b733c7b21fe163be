"""Where the other frames add little or nothing, the first frame is restored as `upscale-single` would."""

import cv2
import numpy as np

from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import WHITE, Plane, enlarge, local_mean
from docsr_cli.image.tiling import ALIGNMENT, Tile, Window, Workers, scaled, tiles
from docsr_cli.multi.frames import bounds
from docsr_cli.multi.planes import expanded, narrowed, reduced, widened
from docsr_cli.multi.section import Layer, Section
from docsr_cli.network.guide import Guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.single.guided import fast, guided

NEW_PHASE_PX = 0.15  # samples nearer than this to the first frame's own say little that those do not
STILL_PX = 0.1  # a frame that is this near to the first one's grid is that frame again, with other noise
# A frame whose squared difference from the first is under this multiple of what is left once its light is matched is
# averaged as it is. Matching would copy the first frame's broad noise into it.
SAME_LIGHT = 1.1
DETAIL = 2.0  # radians a pixel at which frames' sharpness is weighed
GAINS, SHARES = (0.15, 0.5, 1.0, 1.6, 2.2), (1.0, 0.7, 0.45, 0.25, 0.0)  # the first frame's own share, by the gain
MOSTLY = 0.2  # the mean share from which the whole section is restored alone, and not only places in it
CELL, TILE, HALO = 4, 128, 16  # coarse pixels


def _off_grid(layer: Layer) -> Plane:
    """For each cell, the squared distance from the first frame's samples to this frame's nearest."""
    rows, columns = (max(side // CELL, 1) for side in layer.valid.shape)
    at = layer.in_crop[:, ::CELL, ::CELL][:, :rows, :columns]
    return ((at - np.rint(at)) ** 2).sum(0)


def gain(section: Section) -> Plane:
    """How many times the first frame's evidence on fine detail the others add, at each pixel."""
    first, *others = section.layers
    total, anyone = np.zeros_like(_off_grid(first)), np.zeros_like(first.weight)
    for layer in others:
        novelty = local_mean(1 - np.exp(_off_grid(layer) / (-2 * NEW_PHASE_PX**2)), 3)
        softer = layer.samples.scanner.spread - first.samples.scanner.spread
        worth = float(layer.frame.zoom**2 * np.exp(-softer * DETAIL**2))
        total += reduced(layer.weight, CELL) * worth * (novelty if 0.9 < layer.frame.zoom < 1.1 else 1)
        anyone += layer.weight
    return expanded(total, section.shape, CELL) * np.minimum(anyone / first.weight, 1) / first.weight


def own_share(gain: Plane) -> Plane:
    """How much of the result should be the first frame's own restoration."""
    return np.interp(gain, GAINS, SHARES).astype(np.float32)


def where_worth_it(share: Plane, core: Window) -> Plane:
    """A share without what is slight, a mere rim, or outside the part of the section that is kept."""
    if share.mean() > MOSTLY:
        return share
    needed = np.zeros(share.shape, bool)
    needed[core] = narrowed(share > 0.3, 5)[core]
    return share * local_mean(widened(needed, 15).astype(np.float32), 5)


def steadied(grey: Plane, section: Section, noise: float) -> Plane:
    """The first frame's pixels, averaged with the frames that have not moved. Without any, `grey` itself.

    Each counts by how little more it differs from the first than that frame's `noise` explains. One that
    differs most beside print is a damaged copy, not another exposure.
    """
    first, total, mass = section.layers[0], np.zeros_like(grey), np.ones_like(grey)
    for layer in section.layers[1:]:
        if _off_grid(layer).mean() < STILL_PX**2 and layer.weight.any():
            change, kept = layer.on_section(layer.samples.values) - first.samples.values, layer.weight > 0
            plain = layer.on_section(luminance(layer.frame.pixels[layer.crop])) - grey
            if np.mean(plain[kept] ** 2) < SAME_LIGHT * np.mean(change[kept] ** 2):
                change = plain
            squares, busy = change[kept] ** 2, np.abs(grey - local_mean(grey, 7))[kept]
            if squares[busy >= np.percentile(busy, 90)].mean() < 2 * squares.mean():
                weight = kept * np.float32(noise**2 / max(squares.mean() - noise**2, noise**2, 1e-3))
                total, mass = total + weight * change, mass + weight
    return grey if mass.mean() < 1.2 else np.clip(grey + total / mass, 0, WHITE)


def with_first_alone(
    fine: Plane, share: Plane, grey: Plane, guide: Guide, builtin: BuiltIn, db: Database | None, workers: Workers
) -> Plane:
    """`fine`, mixed with the restoration of the first frame's pixels `grey` by a share at each of those."""
    scale = guide.model.scale

    def mixed(part: Plane, alone: Plane, share: Plane) -> Plane:
        return part + (alone - part) * enlarge(share, scale, cv2.INTER_LINEAR)

    if share.mean() > MOSTLY:
        return mixed(fine, guided(grey, guide, builtin, db, workers)[0], share)

    def mend(tile: Tile) -> Plane:
        part, needed = fine[scaled(tile.outer, scale)].copy(), share[tile.outer] > 0.05
        if needed[tile.inner].any():
            rows, columns = (
                slice(max(span.start - HALO // 2, 0) // ALIGNMENT * ALIGNMENT, span.stop + HALO // 2)
                for span in bounds(needed)
            )
            box = rows, columns
            alone = fast(grey[tile.outer][box], guide.within(tile.outer).within(box), Workers(1))[0]
            part[scaled(box, scale)] = mixed(part[scaled(box, scale)], alone, share[tile.outer][box])
        return part

    return workers.assemble(mend, tiles(grey.shape, TILE, HALO), scale)

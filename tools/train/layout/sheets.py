"""What a composed scene is made from: flat pages, and the desks that they lie on."""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, resize, smooth
from docsr_cli.inverse.simulator import Random, log_uniform
from tools.train import artwork
from tools.train.artwork import cloud

SHEET_SHAPE, DESK_SIDE = (224, 168), 256
OVER = 2  # a sheet is composed at so many times its size


@dataclass(frozen=True)
class Material:
    tiles: list[tuple[Plane, float]]  # rendered ink, and the height of its letters
    prints: list[Plane]  # real crops, in grey
    pictures: list[Plane]  # real crops, in RGB


def colour(rng: Random, saturation: float) -> Plane:
    """RGB, whose strongest channel is 1."""
    tint = np.exp(rng.normal(0, saturation, 3)).astype(np.float32)
    return tint / tint.max()


def compose_sheet(rng: Random, material: Material) -> Plane:
    """8-bit layers: the share of red, green and blue that the print lets through, and where pictures or tints are."""
    rows, columns = (OVER * side for side in SHEET_SHAPE)
    page = np.ones((rows, columns, 4), np.float32) * np.float32([1, 1, 1, 0])
    roll = rng.random()
    if roll < 0.06:  # a cover or a postcard
        rim = int(rng.choice([0, 0, 12]))
        _put_picture(rng, material, page[rim : rows - rim, rim : columns - rim])
    margins = rng.uniform(0.03, 0.16, 4) * (rng.random() > 0.12)
    left, top, right, bottom = (margins * (columns, rows, columns, rows)).astype(int)
    body, blank = page[top : rows - bottom, left : columns - right], rng.choice([0, 0, 0.3, 0.6, 0.8])
    lettering = _lettering(rng, material, body.shape[:2])
    is_plain, is_office = rng.random() < 0.3, rng.random() < 0.5
    for band in _parts(rng, len(body), 1 if is_plain else rng.integers(2, 9)):
        for part in _parts(rng, body.shape[1], rng.choice([1, 1, 2, 3])):
            block, kind = body[band, part], rng.random()
            if min(block.shape[:2]) < 6 or rng.random() < (0.8 if roll < 0.06 else blank):
                continue
            if kind < 0.14 and not is_plain and min(block.shape[:2]) > 30:
                _put_picture(rng, material, block)
            else:
                _put_print(rng, block, lettering[band, part], is_office)
    if rng.random() < 0.15:  # a printed frame
        cv2.rectangle(page, (left, top), (columns - right, rows - bottom), (0.1, 0.1, 0.1, 0), int(rng.integers(1, 7)))
    if rng.random() < 0.12:  # a banner, from edge to edge
        start = int(rng.choice([0, rng.integers(rows), rows - 30]))
        banner = page[start : start + rng.integers(10, 70)]
        banner[..., :3] *= colour(rng, 0.8) * rng.uniform(0.1, 0.9)
        banner[..., 3] = 1
    return np.rint(255 * resize(page, SHEET_SHAPE, cv2.INTER_AREA).clip(0, 1)).astype(np.uint8)


def _parts(rng: Random, length: int, count: int) -> list[slice]:
    cuts = np.r_[0, np.sort(rng.integers(length, size=count - 1)), length]
    return [slice(start, max(end - 5, start)) for start, end in zip(cuts, cuts[1:], strict=False)]


def _lettering(rng: Random, material: Material, shape: tuple[int, ...]) -> Plane:
    """Ink from 0 to 1."""
    if material.prints and rng.random() < 0.5:
        grey = material.prints[rng.integers(len(material.prints))]
        ink = np.clip(1 - grey / np.float32(np.percentile(grey[::8, ::8], 65) + 1), 0, 1)
    else:
        ink = material.tiles[rng.integers(len(material.tiles))][0] / np.float32(255)
    side = int(log_uniform(rng, 45, 170) if rng.random() < 0.9 else rng.uniform(170, 500))
    ink = resize(ink, (side, side), cv2.INTER_AREA)
    return np.tile(ink, (shape[0] // side + 1, shape[1] // side + 1))[: shape[0], : shape[1]]


def _put_print(rng: Random, layers: Plane, ink: Plane, is_office: bool) -> None:
    block, covered = layers[..., :3], layers[..., 3]
    ink, roll = ink * np.float32(rng.uniform(0.5, 1.3)), rng.random() if is_office else 1
    pen = colour(rng, 0.8) * rng.uniform(0, 0.8) * (rng.random() < 0.25)
    if roll < 0.35:  # a table
        strength = rng.uniform(0.2, 1)
        ink[:: rng.integers(6, 30)] = strength
        ink[:, :: rng.integers(20, 400)] = strength
    if 0.25 < roll < 0.45:  # a tinted panel
        block *= colour(rng, rng.choice([0, 0.15, 0.3])) * rng.uniform(0.7, 0.97)
        covered[:] = 1
    block *= 1 - ink.clip(0, 1)[..., None] * (1 - pen)
    if roll < 0.15 or 0.45 < roll < 0.65:  # light letters on a bar
        bar = slice(rng.integers(6, 22) if rng.random() < 0.85 else None)
        ground = colour(rng, 0.7) * rng.uniform(0.05, 0.8)
        block[bar] = ground + (1 - ground) * ink[bar, :, None].clip(0, 1) * rng.random()
        covered[bar] = 1


def _picture(rng: Random, material: Material, shape: tuple[int, ...]) -> Plane:
    """RGB from 0 to 1."""
    if material.pictures and rng.random() < 0.6:
        whole = material.pictures[rng.integers(len(material.pictures))]
        side = int(len(whole) * rng.uniform(0.35, 1))
        top, left = rng.integers(len(whole) - side + 1, size=2)
        tones = resize(whole[top : top + side : 2, left : left + side : 2], shape, cv2.INTER_AREA) / np.float32(255)
    else:
        tones = resize(artwork.picture(rng, 128), shape)[..., None].repeat(3, 2).astype(np.float32)
    if rng.random() < 0.55:
        hues = np.dstack([cloud(rng, 32, rng.uniform(3, 16)) for _ in range(3)])
        hues = np.tanh(resize(hues, shape) * rng.choice([1, 8]) + 4 * rng.normal(size=3).astype(np.float32) * tones)
        tones = tones * np.exp(hues * rng.uniform(0.05, 0.6))
    return tones.clip(0, 1).astype(np.float32)


def _put_picture(rng: Random, material: Material, block: Plane) -> None:
    shape, roll = block.shape[:2], rng.random()
    tones = _picture(rng, material, shape) ** log_uniform(rng, 0.35, 1.8)
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    radius = np.hypot(x, y) + (roll < 0.15) * 0.15 * resize(cloud(rng, 16, 3), shape)
    shown = np.clip((1 - radius) * rng.choice([5, 50]), 0, 1) if roll < 0.3 else np.ones(shape)
    block[..., :3] += (tones - block[..., :3]) * shown[..., None]
    block[..., 3] = np.maximum(block[..., 3], shown > 0.1)


def compose_desk(rng: Random, material: Material) -> Plane:
    """Wood, stone, cloth, crumpled paper, tiles or clutter, as 8-bit RGB about a mean of 128."""
    side, roll = DESK_SIDE, rng.random()
    if roll < 0.15:
        tones = _picture(rng, material, (side, side))
        return (128 * tones / (tones.mean() + 0.05)).clip(0, 255).astype(np.uint8)
    slope = rng.uniform(-0.1, 0.7)
    tones = sum(cloud(rng, side, side / 2**octave) * 2 ** (-slope * octave) for octave in range(1, 9))
    if roll < 0.45:  # the grain of wood
        tones = resize(tones[:, : rng.integers(8, 50)], (side, side))
    tones = 1 + tones / tones.std() * log_uniform(rng, 0.008, 0.2)
    if roll > 0.75:  # creases
        for _ in range(rng.integers(10, 70)):
            facet = (rng.uniform(0, side, 2) + rng.normal(0, rng.uniform(6, 40), (3, 2))).astype(np.int32)
            shade = cv2.fillPoly(np.zeros_like(tones), [facet], 1) * (0.6 + cloud(rng, side, 50))
            tones *= 1 + rng.normal(0, 0.035) * shade
    elif roll > 0.66:  # a weave, or checks
        y, x = np.sin(np.indices(tones.shape, np.float32) * log_uniform(rng, 0.1, 2))
        tones *= 1 + rng.uniform(0.03, 0.3) * (np.tanh(3 * x) + np.tanh(3 * y) * rng.integers(2))
    if roll < 0.6 and rng.random() < 0.6:  # boards and their joints
        for row in range(0, side, rng.integers(20, 110)):
            tones[row:] *= rng.uniform(0.88, 1.13)
            tones[row : row + rng.integers(1, 3)] *= rng.uniform(0.3, 0.9)
        tones[:, :: rng.integers(30, 400)] *= rng.uniform(0.4, 1)
    desk = smooth(tones.astype(np.float32), rng.uniform(0.3, 1)).clip(0.02)[..., None] ** rng.uniform(0.7, 1.3, 3)
    for _ in range(rng.integers(6) * (rng.random() < 0.35)):  # things on the desk
        box = cv2.boxPoints((rng.uniform(0, side, 2), rng.uniform(3, 90, 2), rng.uniform(0, 180))).astype(np.int32)
        cv2.fillPoly(desk, [box], (colour(rng, 0.4) * rng.uniform(0.05, 2)).tolist())
    return (128 * desk).clip(0, 255).astype(np.uint8)

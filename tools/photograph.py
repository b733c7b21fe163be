"""A made-up photograph of the sample pages, and the README's picture of it: `python -m tools.photograph`."""

import cv2
import numpy as np
from PIL import Image

from docsr_cli import upscale_single
from docsr_cli.image.grid import Plane, resize, smooth
from tools.samples import ROOT, sample

A4 = 1485, 1050  # rows and columns
FOCAL, DISTANCE = 1.1, 1.42  # in the photograph's height, and in the sheet's


def compose_sheet() -> Plane:
    """The three sharp samples on one sheet."""
    sheet = np.full(A4, 255, np.uint8)
    sheet[110:1370, 105:945] = np.vstack([sample("sharp", name) for name in ("text", "equations", "graph")])
    return sheet


def photograph(
    sheet: Plane, turn: tuple[float, float, float] = (0.3, -0.2, 0.15), curl: float = 0.8, rows: int = 1000
) -> tuple[Plane, Plane]:
    """The sheet on a wooden desk, under a shadow; and the place on the sheet that each pixel shows, in shares.

    `turn` is the camera's rotation vector. The sheet lies on a cylinder whose radius is its height over `curl`.
    """
    shape, rotation = (rows, rows * 4 // 5), cv2.Rodrigues(np.array(turn))[0]
    y, x = np.indices(shape, np.float32)
    rays = np.dstack([(x - shape[1] / 2) / rows, (y - rows / 2) / rows, np.full(shape, FOCAL, np.float32)]) @ rotation
    radius = 1 / curl
    eye = np.array([0, 0, -DISTANCE]) @ rotation - (0, 0, radius)  # from the cylinder's axis, which runs down the sheet
    a, b, c = np.square(rays[..., ::2]).sum(2), rays[..., ::2] @ eye[::2], eye[::2] @ eye[::2] - radius**2
    hits = eye + rays * ((-b - np.sqrt((b * b - a * c).clip(0))) / a)[..., None]
    angle = np.arctan2(hits[..., 0], -hits[..., 2])
    places = (np.dstack([angle * radius * len(sheet) / sheet.shape[1], hits[..., 1]]) + 0.5).astype(np.float32)
    points, ink = places * np.float32(sheet.shape[::-1]) - 0.5, smooth(sheet, 0.4 * len(sheet) / rows)
    paper, cover = (cv2.remap(plane, points, None, cv2.INTER_LINEAR) / 255 for plane in (ink, np.full_like(ink, 255)))
    rng = np.random.default_rng(0)
    desk = (1 + 0.08 * resize(rng.normal(size=(150, 6)), shape))[..., None] * (125, 85, 50)
    scene = desk * (1 - cover[..., None]) + (paper * (0.85 - 0.15 * angle))[..., None] * (250, 243, 225)
    shadow = smooth((np.hypot(x / rows - 0.85, y / rows - 0.9) < 0.42).astype(np.float32), rows / 120)
    scene *= 1 - shadow[..., None] * (0.4, 0.38, 0.3)
    return (scene + rng.normal(0, 1.5, (*shape, 1))).clip(0, 255).astype(np.uint8), places


def main() -> None:
    before = photograph(compose_sheet())[0]
    after = upscale_single(before, scale=2, straighten=True, clean=True)
    rows = 700
    halves = [resize(page, (rows, page.shape[1] * rows // len(page)), cv2.INTER_AREA) for page in (before, after)]
    picture = np.hstack(
        [halves[0], cv2.copyMakeBorder(halves[1][2:-2], 2, 2, 16, 2, cv2.BORDER_CONSTANT, value=[200] * 3)]
    )
    Image.fromarray(picture).save(ROOT / "docs/straightened.jpg", quality=88)


if __name__ == "__main__":
    main()

import cv2
import numpy as np
import pytest
from pages import sample

from docsr_cli.files.database import load_builtin
from docsr_cli.image.grid import enlarge, smooth
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.multi.alignment import match_light
from docsr_cli.multi.frames import calibrate
from docsr_cli.multi.matching import Pyramid
from docsr_cli.multi.motion import Motion, axes_of, whole
from docsr_cli.multi.planes import read_at, reduced
from docsr_cli.multi.registration import register
from docsr_cli.multi.selection import select
from docsr_cli.network.guide import tune_guide
from docsr_cli.settings import Scanner
from tools.rescans import Shot, rescan

PAGE = sample("text", "examples")[:540, :720] * 0.8 + 25


@pytest.mark.parametrize(
    "shot",
    [
        Shot(seed=1),
        Shot(1, 4, curl=0.006, seed=2),
        Shot(0.5, -120, 0.03, 0.003, 0.1, glare=0.5, seed=3),
        Shot(2, 60, 0.1, 0.003, seed=4),
        Shot(1.1, 180, 0.15, 0.01, 0.2, shadow=0.6, seed=5),
    ],
)
def test_registration_recovers_a_planted_motion(shot):
    first, frame = (Pyramid.of(each.of(PAGE, 3).astype(np.float32)) for each in (Shot(), shot))
    found = register(first, frame, 4)
    y, x = found.motion.to_frame(axes_of(whole(first.shape)))
    down, right = y - (frame.shape[0] - 1) / 2, x - (frame.shape[1] - 1) / 2
    miss = (shot.on_page(3 * down, 3 * right, PAGE.shape) - 1) / 3 - np.indices(first.shape)
    shown = (np.abs(down) < frame.shape[0] / 2 - 8) & (np.abs(right) < frame.shape[1] / 2 - 8)
    assert np.sqrt((miss[:, 20:-20, 20:-20][:, shown[20:-20, 20:-20]] ** 2).mean()) < 0.06 / min(shot.zoom, 1)
    _, turn, zoom = found.motion.around(np.array(first.shape) / 2)
    assert zoom == pytest.approx(shot.zoom, rel=0.03) and abs((turn + shot.degrees + 180) % 360 - 180) < 1.5


def test_a_motion_its_inverse_and_its_part_agree():
    flat = Motion.flat((200, 260), np.array([[0.9, 0.3, 4], [-0.3, 0.9, 70], [2e-4, -3e-4, 1]]))
    motion = Motion(flat.shape, flat.homography, np.sin(np.indices(flat.nodes.shape[1:])[::-1] / 2))
    window, crop = (slice(40, 140), slice(64, 200)), (slice(60, 200), slice(90, 220))
    there = motion.to_frame(axes_of(window))
    part = motion.between(window, crop).to_frame(axes_of(whole((100, 136))))
    assert np.abs(part + np.reshape([60, 90], (2, 1, 1)) - there).max() < 0.03
    y, x = motion.to_first((260, 300))[:, 130, 150:151]
    assert motion.to_frame((y, x)).ravel() == pytest.approx([130, 150], abs=0.02)


def test_each_frame_has_its_own_kernel():
    frames = [rescan(PAGE, ScanModel(3, blur, 4), number) for number, blur in enumerate((0.5, 0.5, 0.2, 0.8, 0.5))]
    frames.append(rescan(enlarge(PAGE[:270, :360], 2), ScanModel(3, 0.5, 4), 5))
    first = frames[0].astype(np.float32)
    guide = tune_guide(first, load_builtin().network, Scanner(3))
    found = calibrate(select(frames, Pyramid.of(first), guide, Scanner(3), Workers(1)).frames)[0]
    same, again, sharper, softer, _, nearer = (frame.scanner.spread for frame in found)
    assert same == again and sharper < 0.7 * same and softer > 1.5 * same and nearer < 0.5 * same


def test_light_is_matched_through_a_shadow_and_a_raised_black_level():
    first = smooth(reduced(PAGE.astype(np.float32), 3), 0.5)
    shadow = np.where(np.arange(first.shape[1]) < 120, 1, 0.6).astype(np.float32)
    theirs = (0.7 * first + 60) * smooth(np.tile(shadow, (len(first), 1)), 3)
    light = match_light(theirs, first, np.ones(first.shape, bool))
    assert (theirs * light.gain + light.offset - first).std() < 0.12 * first.std()


def test_registration_follows_a_sharp_fold_and_ignores_the_desk():
    """The sheet is moved on a patterned desk under a fixed camera, and its lower part is folded up."""
    page = reduced(sample("text", "examples")[:960, :840] * np.float32(0.8) + 25, 3)
    first = 90 + 120 * smooth(np.random.default_rng(0).standard_normal((520, 480), np.float32), 1.5)
    frame, (y, x) = first.copy(), np.indices(page.shape, np.float32)
    first[80 : 80 + len(page), 100 : 100 + page.shape[1]] = page
    folded = read_at(page, np.stack([y + 0.25 * np.maximum(y - 200, 0), x]), cv2.INTER_CUBIC)[:295]
    frame[100:395, 70 : 70 + page.shape[1]] = folded
    found = register(Pyramid.of(first, without_desk=True), Pyramid.of(frame), 1)
    rows = np.array([60, 120, 250, 295.0])
    down, right = found.motion.to_frame((80 + rows, np.array([160, 240.0])))
    assert np.abs(down.T - (100 + rows - 0.2 * np.maximum(rows - 200, 0))).max() < 1
    assert np.abs(right - [130, 210]).max() < 1 and found.likeness > 0.7

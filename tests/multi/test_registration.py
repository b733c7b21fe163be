import numpy as np
import pytest
from pages import sample

from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.multi.cameras import spread_from_distances
from docsr_cli.multi.matching import Pyramid
from docsr_cli.multi.motion import Motion, axes_of, whole
from docsr_cli.multi.registration import register
from docsr_cli.multi.selection import select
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


def test_each_frame_has_its_own_blur():
    frames = [rescan(PAGE, ScanModel(3, blur, 4), number) for number, blur in enumerate((0.5, 0.5, 0.2, 0.8))]
    found = [frame.extra_blur for frame in select(frames, ScanModel(3, 0.5, 4), Workers(1)).frames]
    assert found == pytest.approx([0, 0, 0.2**2 - 0.5**2, 0.8**2 - 0.5**2], abs=0.04)


def test_each_frame_has_its_own_black_level_and_gain():
    first, frame = (rescan(PAGE, ScanModel(3, 0.4, 2), number) for number in (0, 1))
    plain, washed_out = select([first, frame, frame * 0.5 + 100], ScanModel(3, 0.4, 2), Workers(1)).frames[1:]
    assert (plain.black, washed_out.black) == pytest.approx((0, -100), abs=8)
    assert washed_out.gain == pytest.approx(2 * plain.gain, rel=0.05)


@pytest.mark.parametrize("blur", [0.25, 0.55])
def test_frames_from_several_distances_give_the_blur_of_the_camera(blur):
    shots = [Shot(zoom, 9 * k, blur=blur, sharpening=0, seed=k) for k, zoom in enumerate((1, 0.8, 0.9, 1.25))]
    frames = select([shot.of(PAGE, 3) for shot in shots], ScanModel(3, 0.4, 3), Workers(1)).frames
    spread, trust = spread_from_distances(frames[1:])
    assert spread == pytest.approx(blur**2 + 1 / 12, abs=0.05) and trust > 0.6

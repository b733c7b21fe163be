"""Which frames to use: those that show the same page, once each, and are not much more blurred than the rest."""

import hashlib
from collections.abc import Sequence

import numpy as np

from docsr_cli.errors import DocsrError
from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import Plane
from docsr_cli.image.result import FrameReport
from docsr_cli.image.tiling import Workers
from docsr_cli.multi.motion import Motion
from docsr_cli.multi.registration import Match, register
from docsr_cli.multi.views import Frame

SAME_PAGE = 0.35  # likeness; two pages of one book stay under 0.2, and heavily aliased frames of one page over 0.5
BLURRED, SHARP = 0.75, 0.9  # sharpness, against the sharper frames, at which trust is 0 and 1
NOISY = 1.3  # times the usual noise, beyond which a frame counts by the inverse of its variance
STANDBY = 1e-3  # the trust in a first frame that is left out: it still fills what no other frame saw


def select(pages: Sequence[Plane], noise: float, workers: Workers) -> tuple[list[Frame], list[FrameReport]]:
    """The frames to join, the first always among them, and a report on each input that lacks only its weight."""
    first = luminance(pages[0])
    digests = [(page.shape, hashlib.sha256(np.ascontiguousarray(page).data).digest()) for page in pages]
    originals = [digests.index(digest) for digest in digests]
    others = sorted(set(originals) - {0})
    matches = {0: Match(Motion.affine(first.shape, np.eye(2, 3)))}
    matches |= zip(others, workers.map(lambda k: register(first, luminance(pages[k]), noise), others), strict=True)
    strangers = [k for k in others if matches[k].likeness < SAME_PAGE]
    if others and 2 * len(strangers) >= len(others):
        raise DocsrError(
            f"{len(strangers)} of the {len(others)} other frames do not match the first; "
            "give scans of one page, or use upscale-single for different pages"
        )
    sharpest = np.percentile([m.sharpness for k, m in matches.items() if k not in strangers], 75, method="higher")
    usual_noise = np.median([m.noise for k, m in matches.items() if k and k not in strangers] or [0])
    frames, reports = [], []
    for k, original in enumerate(originals):
        if original != k:
            reports.append(FrameReport(left_out=f"it is a duplicate of frame {original + 1}"))
        elif k in strangers:
            reports.append(FrameReport(left_out="it does not match the first frame"))
        else:
            trust = float(np.clip((matches[k].sharpness / sharpest - BLURRED) / (SHARP - BLURRED), 0, 1))
            trust *= min(float(NOISY * usual_noise + 1) / (matches[k].noise + 1), 1) ** 2
            reason = None if trust else "it is much more blurred than the other frames"
            shift, turn = matches[k].motion.summary(first.shape) if k else ((0.0, 0.0), 0.0)
            reports.append(FrameReport(shift, turn, left_out=reason))
            if trust or not k:
                frames.append(Frame(k, pages[k], matches[k], max(trust, STANDBY)))
    return frames, reports

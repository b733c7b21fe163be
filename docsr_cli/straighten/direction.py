"""Which way up a page is. The lettering network votes on any script; where it is unsure, some lines are read."""

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, smooth
from docsr_cli.network.lettering import Lettering
from docsr_cli.straighten.curves import move_curves
from docsr_cli.straighten.view import View
from docsr_cli.straighten.warp import Warp

SURE_VOTE, FAIR_VOTE = 4.0, 3.0  # standard errors of a turn's lead: that settles it; that counts if nothing reads
MOST_LINES, LONGEST_LINE = 8, 24  # that are read, and in letter heights; more take longer
BAND_HEIGHT = 2.4  # in letter heights, as the recogniser likes a line to be cut
SURE_READING = 10  # characters more than the other way up, which must also read less than half as many


def find_turns(view: View, warp: Warp, lettering: Lettering) -> int | None:
    """The quarter turns that make the warped page upright; None if its print leaves that in doubt."""
    if (letter_px := lettering.letter_px) is None:
        return None
    votes = np.maximum(lettering.vote_turns(), -4)
    best = int(votes.sum(0).argmax())
    leads = votes[:, [best]] - np.delete(votes, best, 1)
    lead = (leads.sum(0) / np.sqrt(leads.var(0) * len(leads) + 1)).min()
    if lead < SURE_VOTE and (read := _read_turns(view, warp, letter_px)) is not None:
        return read
    return best if lead > FAIR_VOTE else None


def _read_turns(view: View, warp: Warp, letter_px: float) -> int | None:
    """By the recogniser, which knows Latin letters and digits, and is slow to load."""
    from docsr_cli.text.detection import Band
    from docsr_cli.text.models import load_recogniser
    from docsr_cli.text.recognition import LineReader
    from docsr_cli.text.views import Source

    grey, evidence = warp.resample(view.grey), np.zeros(4)
    for axis, spine in _busiest_lines(view, warp, grey, letter_px):
        reader = LineReader(load_recogniser(False), [Source(grey)], (grey.shape[1], len(grey)))
        band = Band(spine, BAND_HEIGHT * letter_px)
        evidence[1 - axis :: 2] += [reader.recognise(way).evidence for way in (band, band.reverse())]
        second, first = np.sort(evidence)[-2:]
        if first > max(second + SURE_READING, 2 * second):
            return int(evidence.argmax())
    return None


def _busiest_lines(view: View, warp: Warp, grey: Plane, letter_px: float) -> list[tuple[int, Plane]]:
    """The axes and the ends of the lines that cross most stems, which rules do not."""
    stems = [smooth(np.abs(cv2.Sobel(grey, cv2.CV_32F, axis, 1 - axis)), letter_px / 2) for axis in (0, 1)]
    found = []
    for line in move_curves(view.trace(warp, letter_px), lambda points: warp.from_image(points) * warp.size):
        middle, run = (line.points[0] + line.points[-1]) / 2, line.points[-1] - line.points[0]
        length = min(np.hypot(*run) + 6 * letter_px, LONGEST_LINE * letter_px)
        points = middle + np.linspace(-0.5, 0.5, 16)[:, None] * run * (length / np.hypot(*run))
        crossed = cv2.remap(stems[line.axis], points[None].astype(np.float32), None, cv2.INTER_NEAREST)
        found.append((float(np.median(crossed)) * length, line.axis, points[[0, -1]]))
    return [(axis, ends) for _, axis, ends in sorted(found, key=lambda entry: -entry[0])[:MOST_LINES]]

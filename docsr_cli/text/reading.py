"""Reading a whole page with the built-in engine, whichever way up it lies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.text.detection import Band, map_cores, trace_bands
from docsr_cli.text.languages import CJK, WORD_LISTS
from docsr_cli.text.models import load_recogniser
from docsr_cli.text.order import order_bands
from docsr_cli.text.recognition import SURE_LINE, LineReader
from docsr_cli.text.spelling import load_frequencies
from docsr_cli.text.views import Source, view_page
from docsr_cli.text.words import PageText, Word

SMALL_VIEW_PX = 250_000  # a smaller scan is enlarged for the detector, up to twice
USUAL_VIEW_PX = 1_300_000  # a larger one is reduced, as far as its print allows
BAND_PX = 20  # the height that small print keeps in that; less loses lines, and more takes longer
PROBE_PX = 256  # the side of the four squares in which a large scan's print is measured
SAMPLE_LINES, SAMPLE_LENGTH = 3, 8  # so many lines tell which way is up, each by so many heights of its middle
DOUBTFUL_LINE = 0.8  # a line that is read less surely is tried the other way round too
LEAST_CONFIDENCE = 0.6  # below it a line is taken for a stain or a drawing, and left out
SPARSEST = 0.9  # characters to a line's height, in the widest print
PILE = 4  # so many lone marks, each under the last, may be a number stamped on its side


@dataclass(frozen=True)
class ReadBand:
    band: Band
    words: Sequence[Word]

    @property
    def confidence(self) -> float:
        """The recogniser passes over letters that it does not know, so those that a line lacks count against it."""
        letters = sum(len(word.text) for word in self.words)
        return _count_sure(self.words) / max(letters, SPARSEST * (self.band.length / self.band.height - 1), 1)


def read_text(sources: Sequence[Source], size: tuple[int, int], languages: Sequence[str], workers: Workers) -> PageText:
    """`sources` are the page and then any scan of it. `size` is the page's, in square pixels as fine as the scan's."""
    size = _choose_view(sources[0].pixels, size, workers)
    view = view_page(sources[0].pixels, size)
    frequencies = [load_frequencies(name) for name in languages if name in WORD_LISTS]
    reader = LineReader(load_recogniser(not CJK.isdisjoint(languages)), sources, size, frequencies)
    if not (bands := trace_bands(map_cores(view, workers))):
        return PageText()
    direction = find_direction(bands, reader)
    if turns := round(math.atan2(direction[1], direction[0]) / (math.pi / 2)) % 4:  # the detector prefers upright print
        bands = trace_bands(np.ascontiguousarray(np.rot90(map_cores(np.rot90(view, turns), workers), -turns)))
    bands = [band.reverse() if band.direction @ direction < 0 else band for band in bands]
    lines = list(workers.map(lambda band: _read_line(band, direction, reader), bands))
    lines = _read_piles(lines, direction, reader)
    read = [line for line in lines if line.words]
    order = order_bands([line.band for line in read], direction)
    blocks = tuple(tuple(tuple(word for at in row for word in read[at].words) for row in rows) for rows in order)
    lengths = [line.band.length / line.band.height for line in lines]
    shares = [line.confidence for line in lines]
    return PageText(blocks, round(float(np.average(shares, weights=lengths)), 3) if lines else None)


def find_direction(bands: Sequence[Band], reader: LineReader) -> Plane:
    """The way that most of the page's text is read, as a unit vector."""
    lengths = np.array([band.length / band.height for band in bands])
    vectors = np.array([complex(*band.direction) for band in bands])
    axis = np.exp(0.5j * np.angle(lengths**2 @ vectors**2))
    direction, forwards = np.array([axis.real, axis.imag]), (vectors / axis).real
    lead = 0.0
    for index in np.argsort(-lengths * abs(forwards))[:SAMPLE_LINES]:
        band, reach = bands[index], min(SAMPLE_LENGTH / lengths[index], 1) / 2
        band = band.reverse() if forwards[index] < 0 else band
        part = replace(band, spine=band.locate(np.linspace(0.5 - reach, 0.5 + reach, 3), np.zeros(3)))
        lead += reader.recognise(part).evidence - reader.recognise(part.reverse()).evidence
        if abs(lead) > SAMPLE_LENGTH:
            break
    return -direction if lead < 0 else direction


def _choose_view(pixels: Plane, size: tuple[int, int], workers: Workers) -> tuple[int, int]:
    """The size at which the detector sees the page."""
    area = math.prod(size)
    zoom = min(math.sqrt(min(max(area, SMALL_VIEW_PX), USUAL_VIEW_PX) / area), 2)
    if zoom < 0.8 and min(size) >= PROBE_PX and (heights := _measure_print(pixels, size, workers)):
        zoom = min(max(zoom, BAND_PX / np.percentile(heights, 25)), 1)
    return max(round(zoom * size[0]), 1), max(round(zoom * size[1]), 1)


def _measure_print(pixels: Plane, size: tuple[int, int], workers: Workers) -> list[float]:
    """The heights of the lines in the page's busiest squares."""
    columns, rows = (side // PROBE_PX for side in size)
    small = np.atleast_3d(view_page(pixels, (64 * columns, 64 * rows))).mean(2)
    busy = cv2.resize(abs(cv2.Laplacian(small, -1)), (columns, rows), interpolation=cv2.INTER_AREA)
    steps, side = (np.indices((PROBE_PX, PROBE_PX))[::-1].transpose(1, 2, 0) + 0.5) / size, 1 / np.r_[columns, rows]
    corners = (side * (index % columns, index // columns) for index in np.argsort(-busy, None)[:4])
    squares = (Source(pixels).sample(corner + steps) for corner in corners)
    return [band.height for square in squares for band in trace_bands(map_cores(square, workers))]


def _read_line(band: Band, direction: Plane, reader: LineReader) -> ReadBand:
    """A line that crosses the page's direction may run either way, or be one tall character."""
    tried = [(band, reading := reader.recognise(band))]
    is_across = abs(band.direction @ direction) < 0.7
    if is_across or (reading.confidence < DOUBTFUL_LINE and band.length > 2 * band.height):
        tried.append((band.reverse(), reader.recognise(band.reverse())))
    if is_across and band.length < 3 * band.height:
        upright = Band(band.spine.mean(0) + np.outer([-0.5, 0.5], band.height * direction), band.length)
        tried.append((upright, reader.recognise(upright)))
    other, second = max(tried, key=lambda pair: pair[1].evidence)
    if is_across or second.confidence > SURE_LINE:
        band, reading = other, second
    return ReadBand(band, reader.read_words(band, reading) if reading.confidence > LEAST_CONFIDENCE else ())


def _read_piles(lines: list[ReadBand], direction: Plane, reader: LineReader) -> list[ReadBand]:
    """The detector takes the digits of a number on its side for lines of their own, which then read as nonsense."""
    down = np.array([-direction[1], direction[0]])
    marks = [line for line in lines if line.band.length < 3 * line.band.height or abs(line.band.direction @ down) > 0.7]
    piles: list[list[ReadBand]] = []
    for line in sorted(marks, key=lambda line: line.band.spine.mean(0) @ down):
        top, _, width = _span(line.band, down)
        near = (pile for pile in piles if np.linalg.norm(top - _span(pile[-1].band, down)[1]) < 0.6 * width)
        if pile := next(near, None):
            pile.append(line)
        else:
            piles.append([line])
    for pile in (pile for pile in piles if len(pile) > 1):
        tops, bottoms, widths = zip(*(_span(line.band, down) for line in pile), strict=True)
        if (band := Band(np.array([tops[0], bottoms[-1]]), max(widths))).length < PILE / 2 * band.height:
            continue
        whole = _read_line(band, direction, reader)
        if _count_sure(whole.words) > _count_sure([word for line in pile for word in line.words]):
            lines = [line for line in lines if not any(line is mark for mark in pile)] + [whole]
    return lines


def _span(band: Band, down: Plane) -> tuple[Plane, Plane, float]:
    """The middles of its upper and lower edges, and its width."""
    height, width = (band.length, band.height) if abs(band.direction @ down) > 0.7 else (band.height, band.length)
    middle = band.spine.mean(0)
    return middle - height / 2 * down, middle + height / 2 * down, width


def _count_sure(words: Sequence[Word]) -> float:
    return sum(len(word.text) * word.confidence for word in words)

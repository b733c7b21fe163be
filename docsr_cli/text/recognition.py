"""Reading the words of one line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.text.detection import Band
from docsr_cli.text.models import Recogniser, run
from docsr_cli.text.spelling import Spellings, choose_spelling, combine_spellings, search_spellings
from docsr_cli.text.views import Source
from docsr_cli.text.words import UNSPACED, WORD, Word

ROWS, STEP_PX = 48, 8  # the recogniser takes a strip of this height, and scores its classes at steps of this width
MOST_STEPS = 1000  # a longer line is squeezed; it is no print
SHOWN_HEIGHT = 0.9  # of a band, which leaves out some of the neighbouring lines
CROWDED = 0.6  # characters to a step, above which the recogniser starts to drop some
SHORT_LINE, SHORT_STRETCH = 8, 1.25  # a line of fewer heights is read so much wider, which keeps more decimal points
LETTER_HEIGHT = 0.72  # of a band, from ascenders to descenders
SURE_LINE, SURE_WORD = 0.9, 0.88  # a line or a word that is less probable is read again; higher takes longer
CONTEXT_STEPS = 3  # are read on each side of such a word


@dataclass(frozen=True)
class Reading:
    """What the recogniser makes of one strip."""

    scores: Plane  # each class's probability, at each step
    characters: Sequence[str]

    @cached_property
    def _best(self) -> Plane:
        return self.scores.argmax(1)

    @cached_property
    def steps(self) -> Plane:
        """Those at which the likeliest path gives a character."""
        return np.flatnonzero((self._best > 0) & (np.diff(self._best, prepend=0) != 0))

    @cached_property
    def text(self) -> str:
        """One character for each of those steps."""
        return "".join(self.characters[index][0] for index in self._best[self.steps])

    @cached_property
    def confidence(self) -> float:
        return float(self.scores[self.steps].max(1).mean()) if self.text.strip() else 0

    @cached_property
    def evidence(self) -> float:
        """About the number of characters that it is sure of."""
        return float((self.scores[self.steps, :-1].max(1, initial=0) ** 4).sum())

    def spell(self, start: float, end: float) -> Spellings:
        """Of the part between these shares of the strip's length."""
        count = len(self.scores)
        return search_spellings(self.scores[round(start * count) : round(end * count)], self.characters)

    def split(self) -> Iterator[tuple[tuple[float, float], Plane]]:
        """For each word, the part of the strip up to its neighbours, and its characters' edges, as shares."""
        count, middles = len(self.scores), self.steps + 0.5
        between = np.r_[0, np.round((middles[1:] + middles[:-1]) / 2), count]
        spacing = np.diff(middles)
        pitch = np.median(spacing) if len(spacing) else ROWS / STEP_PX / 2
        for word in WORD.finditer(self.text):
            first, end = word.span()
            reach = LETTER_HEIGHT * ROWS / STEP_PX / 2 if UNSPACED.match(word[0]) else min(0.6 * pitch, 2)
            left, right = max(middles[first] - reach, between[first]), min(middles[end - 1] + reach, between[end])
            start = self.steps[first - 1] + 1 if self.text[first - 1 : first] == " " else between[first]
            stop = self.steps[end] if self.text[end : end + 1] == " " else between[end]
            yield (start / count, stop / count), np.r_[left, between[first + 1 : end], right] / count


@dataclass(frozen=True)
class LineReader:
    recogniser: Recogniser
    sources: Sequence[Source]  # the page; then, if it was restored, its scan
    size: tuple[int, int]  # of the picture that the bands were found in
    frequencies: Sequence[Mapping[str, float]] = ()

    def recognise(self, band: Band, source: int = 0, stretch: float = 1, wanted: Plane | None = None) -> Reading:
        """Given which steps are `wanted`, it reads only those, side by side."""
        stretch *= SHORT_STRETCH if band.length < SHORT_LINE * band.height else 1
        count = int(np.clip(round(stretch * band.length / band.height * ROWS / STEP_PX), 4, MOST_STEPS))
        along = (np.arange(count * STEP_PX) + 0.5) / (count * STEP_PX)
        along = along if wanted is None else along[wanted.repeat(STEP_PX)]
        below = SHOWN_HEIGHT * ((np.arange(ROWS)[:, None] + 0.5) / ROWS - 0.5)
        scores = run(self.recogniser.session, self.sources[source].sample(band.locate(along, below) / self.size))
        if wanted is not None:
            scores, read = np.zeros((count, scores.shape[1]), np.float32), scores
            scores[wanted] = read
        return Reading(scores, self.recogniser.characters)

    def read_words(self, band: Band, first: Reading) -> list[Word]:
        """Where the first reading leaves doubt, the scan has its say too: restoring helps some print, and not all."""
        second, has_scan = None, len(self.sources) > 1
        stretch = max(len(first.steps) / len(first.scores) / CROWDED, 1) ** 2
        if first.confidence < SURE_LINE and (has_scan or stretch > 1):
            first, second = sorted((first, self.recognise(band, -1, stretch)), key=lambda one: -one.confidence)
        parts, edges = zip(*first.split(), strict=True)
        spellings = [first.spell(*part) for part in parts]
        chosen = [choose_spelling(own, self.frequencies) for own in spellings]
        doubtful = [index for index, (_, confidence) in enumerate(chosen) if confidence < SURE_WORD]
        if doubtful and has_scan and not second:
            wanted = np.zeros(len(first.scores), bool)
            for start, end in np.rint(len(wanted) * np.array(parts)[doubtful]).astype(int):
                wanted[max(start - CONTEXT_STEPS, 0) : end + CONTEXT_STEPS] = True
            second = self.recognise(band, -1, wanted=wanted)
        for index in doubtful:
            if second:
                both = combine_spellings(spellings[index], second.spell(*parts[index]))
                chosen[index] = choose_spelling(both, self.frequencies)
        pieces = [
            (piece[0], confidence, np.interp(piece.span(), np.linspace(0, len(text), len(own)), own))
            for (text, confidence), own in zip(chosen, edges, strict=True)
            for piece in re.finditer(r"\S+", text)
        ]
        along = np.array([ends for *_, ends in pieces]).reshape(-1, 2)[:, [0, 1, 1, 0]]
        corners = band.locate(along, LETTER_HEIGHT / 2 * np.array([-1, -1, 1, 1])) / self.size
        return [
            Word(text, round(confidence, 3), tuple(map(tuple, own)))
            for (text, confidence, _), own in zip(pieces, corners.round(6).tolist(), strict=True)
        ]

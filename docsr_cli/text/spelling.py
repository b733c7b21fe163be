"""From the recogniser's scores for a word to its spelling: CTC beam search, weighed by how common each word is.

Word frequencies only choose among letters that the recogniser itself finds possible. They never change a digit, a
sign, or a word that holds a digit.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from operator import itemgetter

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.text.languages import WORD_LISTS

BEAM = 32  # spellings that are followed at a time
POSSIBLE = 3e-4  # a character that is less likely is not tried, so no frequency can bring it in
UNSEEN = 1e-5  # the likelihood of a spelling that a reading did not find, or gave up
RAREST, COMMONEST = 1e-9, 1e-3  # frequencies count between these; a lower first trades names for dictionary words
ODD_CASE = 0.1  # how much rarer a word is with capitals inside it
EXTRA_WORD = 0.2  # what one more common word costs; less drops spaces and apostrophes, and more splits words
FREQUENCY_WEIGHT = 0.85  # of a word's log frequency, against the recogniser's log likelihood
LETTERS = re.compile(r"\b[^\W\d_]+(?:[ '’][^\W\d_]+)*\b")
type Spellings = dict[str, float]  # each with its likelihood


@cache
def load_frequencies(language: str) -> Mapping[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(WORD_LISTS[language])


def search_spellings(scores: Plane, characters: Sequence[str]) -> Spellings:
    """`scores` has each class's probability, for each step along the word."""
    beam = {("", 0): 1.0}  # by the text so far and the last class
    for step in scores:
        possible = np.flatnonzero(step >= min(POSSIBLE, step.max()))
        options = sorted(zip(step[possible].tolist(), possible.tolist(), strict=True), reverse=True)
        least = UNSEEN * options[0][0] * max(beam.values())
        grown: dict[tuple[str, int], float] = defaultdict(float)
        for (text, last), likelihood in beam.items():
            for probability, index in options:
                if likelihood * probability < least:
                    break
                grown[text if index == last else text + characters[index], index] += likelihood * probability
        beam = grown if len(grown) <= BEAM else dict(sorted(grown.items(), key=itemgetter(1), reverse=True)[:BEAM])
    spellings: Spellings = defaultdict(float)
    for (text, _), likelihood in beam.items():
        spellings[" ".join(text.split())] += likelihood
    return spellings


def combine_spellings(one: Spellings, other: Spellings) -> Spellings:
    """The geometric mean of two readings."""
    return {text: math.sqrt((one.get(text, 0) + UNSEEN) * (other.get(text, 0) + UNSEEN)) for text in one | other}


def choose_spelling(spellings: Spellings, frequencies: Sequence[Mapping[str, float]]) -> tuple[str, float]:
    """The most probable spelling, which may be empty, and its probability."""
    shape = LETTERS.sub("a", max(spellings, key=spellings.__getitem__))
    alike = {text: likelihood for text, likelihood in spellings.items() if LETTERS.sub("a", text) == shape}
    weighed = {text: math.log(alike[text] + 1e-300) + _log_prior(text, frequencies) for text in alike}
    best = max(weighed, key=weighed.__getitem__)
    share = 1 / sum(math.exp(score - weighed[best]) for score in weighed.values())
    return best, min(share * sum(alike.values()), 1)


def _log_prior(text: str, frequencies: Sequence[Mapping[str, float]]) -> float:
    total = 0.0
    for word in re.findall(r"[^\W_]+", text) if frequencies else ():
        frequency = min(max(RAREST, *(known.get(word.casefold(), 0) for known in frequencies)), COMMONEST)
        case = 1 if word.islower() or word.isupper() or word.istitle() else ODD_CASE
        total += math.log(EXTRA_WORD * case * frequency / COMMONEST)
    return FREQUENCY_WEIGHT * total

"""What a search found, in sums that add up over the tiles of a page."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from docsr_cli.image.result import PruningStep


@dataclass(frozen=True)
class SearchStatistics:
    found: float  # candidates, and their summed squared disagreement with the estimate
    found_miss: float
    kept: float  # the same for those that pruning left
    kept_miss: float
    doubt: float  # summed over the locations: the estimate's own likely error, and the best candidate's disagreement
    best_miss: float

    @classmethod
    def total(cls, parts: Sequence["SearchStatistics"]) -> "SearchStatistics":
        return cls(*map(math.fsum, zip(*map(astuple, parts), strict=True)))

    @property
    def mismatch(self) -> float:
        """How unlike the page its best examples are, whatever its contrast."""
        return self.best_miss / max(self.doubt, 1)

    @property
    def pruning(self) -> tuple[PruningStep, ...]:
        steps = (self.found, self.found_miss), (self.kept, self.kept_miss)
        return tuple(PruningStep(count / self.found, math.sqrt(miss / count)) for count, miss in steps if count)

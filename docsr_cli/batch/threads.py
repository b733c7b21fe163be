"""The threads of a page in a batch."""

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass

from docsr_cli.batch.worker import SHARE, THREADS
from docsr_cli.image.tiling import Workers


@dataclass(frozen=True)
class GrantedWorkers(Workers):
    """At each stage of a page, they take up the cores that have fallen idle."""

    gauges: Sequence[float] = (1, 0)

    @classmethod
    def of(cls, gauges: MutableSequence[float]) -> GrantedWorkers:
        return cls(int(gauges[THREADS]), lambda share: gauges.__setitem__(SHARE, share), gauges)

    def during(self, start: float, end: float) -> GrantedWorkers:
        return GrantedWorkers(int(self.gauges[THREADS]), super().during(start, end).on_progress, self.gauges)

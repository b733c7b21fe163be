"""Which pages of a file are wanted: --pages."""

import re
import sys
from dataclasses import dataclass

from docsr_cli.errors import UsageError

END = sys.maxsize


@dataclass(frozen=True)
class PageRanges:
    spans: tuple[tuple[int, int], ...]  # first and last, from 1

    @classmethod
    def parse(cls, text: str) -> PageRanges:
        spans = []
        for item in re.split(r"[,;\s]+", re.sub(r"\s*(-+|\.\.)\s*", "-", text).strip(",; ")):
            found = re.fullmatch(r"([0-9]{1,9})(?:(-)([0-9]{0,9}))?", item)
            first = int(found[1]) if found else 0
            last = int(found[3] or END) if found and found[2] else first
            if not 1 <= first <= last:
                raise UsageError(f"--pages has {item!r}; give numbers from 1 and rising ranges, such as 3,10-12,40-")
            spans.append((first, last))
        return cls(tuple(sorted(set(spans))))

    def __contains__(self, page: int) -> bool:
        return any(first <= page <= last for first, last in self.spans)

    def __str__(self) -> str:
        return ",".join(f"{a}" if a == b else f"{a}-" if b == END else f"{a}-{b}" for a, b in self.spans)

    def goes_beyond(self, pages: int) -> bool:
        return any((first if last == END else last) > pages for first, last in self.spans)

"""A size of paper, for pages that have no true resolution. It imports nothing heavy."""

from dataclasses import dataclass

MM_AN_INCH = 25.4
PAPER_MM = 30, 5080  # a smaller side was probably meant in inches or centimetres; a PDF's page can be no larger


@dataclass(frozen=True)
class Paper:
    short_mm: float
    long_mm: float

    def __str__(self) -> str:
        return f"{self.short_mm:g}x{self.long_mm:g}"

    def inches(self, size: tuple[float, float]) -> tuple[float, float]:
        """Its width and height, upright or on its side as suits a page of this size."""
        short, long = self.short_mm / MM_AN_INCH, self.long_mm / MM_AN_INCH
        return (long, short) if size[0] > size[1] else (short, long)

    def dpi(self, size: tuple[float, float]) -> float:
        """The resolution at which a page of so many pixels just fits it."""
        return max(pixels / side for pixels, side in zip(size, self.inches(size), strict=True))


PAPERS = {"a4": Paper(210, 297), "letter": Paper(215.9, 279.4)}

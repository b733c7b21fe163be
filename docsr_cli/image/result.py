"""What an upscaler returns: the page, and the evidence for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from docsr_cli.image.grid import Plane

type Box = tuple[int, int, int, int]  # left, top, width and height, in pixels of the first frame


def places(boxes: Sequence[Box], most: int = 3) -> str:
    """Where the first few boxes are, for a message."""
    centres = ", ".join(f"({left + width // 2}, {top + height // 2})" for left, top, width, height in boxes[:most])
    return f"at (x, y) = {centres}" + (f" and {len(boxes) - most} more" if len(boxes) > most else "")


@dataclass(frozen=True)
class FrameReport:
    """How one frame lies against the first, and how much it counted."""

    shift_px: tuple[float, float] = (0.0, 0.0)  # (down, right) of the page's centre in this frame, in input pixels
    turn_degrees: float = 0.0  # anticlockwise
    weight: float = 0.0  # the weights of a page's frames sum to one
    left_out: str | None = None  # the reason, if the frame was not used
    zoom: float = 1.0  # its pixels for each of the first frame's, along a side: 2 is from half as far
    differs_at: tuple[Box, ...] = ()  # where it shows other marks than the first frame, and so was not used


@dataclass(frozen=True)
class Result:
    pixels: Plane  # the input's channels and dtype, except that 1-bit input gives 8-bit grey
    scale: int
    blur: float  # as given or estimated
    noise: float
    fit_rmse: float  # the output, scanned again by the model, against the inputs that were used, in grey levels
    frames: tuple[FrameReport, ...] = ()

    @property
    def differences(self) -> list[Box]:
        """Where any frame differs from the first, the largest first, without boxes that are centred in a larger."""
        kept: list[Box] = []
        for x, y, w, h in sorted((b for frame in self.frames for b in frame.differs_at), key=lambda b: -b[2] * b[3]):
            if not any(0 <= x + w / 2 - box[0] <= box[2] and 0 <= y + h / 2 - box[1] <= box[3] for box in kept):
                kept.append((x, y, w, h))
        return kept

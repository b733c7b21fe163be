"""A user's database: sharp examples of one print, the scanner they are for, and how far to follow them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from docsr_cli.errors import DocsrError
from docsr_cli.image.grid import Plane
from docsr_cli.patches.blender import Blender
from docsr_cli.patches.search import Library, example_library
from docsr_cli.settings import DEFAULT_SCALE, SCALES, Scanner

FORMAT, VERSION = "docsr database", 1
SHEET = 480  # pixels a side of the squares that example pages are cut into
MOST_SHEETS = 36  # about two full pages; more find rarer letters, and slow every start


@dataclass(frozen=True, eq=False)
class Database:
    scanner: Scanner
    sheets: Plane  # (n, SHEET, SHEET), 8-bit grey
    blender: Blender
    usual_mismatch: float  # between these examples and scans of their own print
    pages_read: int

    @property
    def scale(self) -> int:
        return self.scanner.scale or DEFAULT_SCALE

    @cached_property
    def library(self) -> Library:
        return example_library(self.sheets, self.scale)

    def describe(self) -> dict[str, object]:
        """The facts that `docsr info` shows. None stands for "estimated from each page"."""
        return {
            "format_version": VERSION,
            "scale": self.scale,
            "blur": self.scanner.blur,
            "kernel": self.scanner.kernel,
            "noise": self.scanner.noise,
            "pages_read": self.pages_read,
            "example_megapixels": round(self.sheets.size / 1e6, 2),
        }

    def to_arrays(self) -> dict[str, Plane]:
        """The stored form, described in docs/database.md."""
        told = {"blur": self.scanner.blur, "noise": self.scanner.noise, "kernel": self.scanner.kernel}
        return {
            "format": np.array(FORMAT),
            "version": np.array(VERSION),
            "scale": np.array(self.scale),
            **{name: np.array(value, float) for name, value in told.items() if value is not None},
            "pages_read": np.array(self.pages_read),
            "usual_mismatch": np.array(self.usual_mismatch),
            "sheets": self.sheets,
            **self.blender.to_arrays("blender"),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Plane]) -> Database:
        if "format" not in arrays or str(arrays["format"]) != FORMAT:
            raise DocsrError("it is not a docsr database; make one with `docsr build-db`")
        try:
            version = int(arrays["version"].item())
            database = cls._read(arrays) if version == VERSION else None
        except (KeyError, TypeError, ValueError, OverflowError) as cause:
            raise DocsrError(f"the database is damaged ({cause}); build it again") from cause
        if database is None:
            raise DocsrError(
                f"the database has format version {version} and this docsr reads version {VERSION}; "
                "upgrade docsr to the newer one, or build it again"
            )
        return database

    @classmethod
    def _read(cls, arrays: Mapping[str, Plane]) -> Database:
        scale, sheets, blender = int(arrays["scale"].item()), arrays["sheets"], Blender.from_arrays(arrays, "blender")
        blur, noise = (float(arrays[name].item()) if name in arrays else None for name in ("blur", "noise"))
        scanner = Scanner(scale, blur, noise, tuple(map(float, arrays["kernel"])) if "kernel" in arrays else None)
        if scale not in SCALES:
            raise ValueError(f"its scale is {scale}")
        if sheets.dtype != np.uint8 or sheets.shape[1:] != (SHEET, SHEET) or not len(sheets):
            raise ValueError("its sheets have the wrong shape or type")
        for layer, shape in zip(blender.layers, Blender.shapes(scale), strict=True):
            if layer.dtype != np.float32 or layer.shape != shape or not np.isfinite(layer).all():
                raise ValueError("its blender does not fit its scale")
        usual_mismatch = float(arrays["usual_mismatch"].item())
        if not usual_mismatch > 0:
            raise ValueError("its usual mismatch is not positive")
        return cls(scanner, sheets, blender, usual_mismatch, int(arrays["pages_read"].item()))

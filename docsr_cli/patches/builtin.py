"""The built-in examples: rendered pages, and what was learned from thousands like them."""

from collections.abc import Mapping
from dataclasses import dataclass

from docsr_cli.image.grid import Plane
from docsr_cli.network.runtime import Network
from docsr_cli.patches.blender import Blender
from docsr_cli.settings import SCALES


@dataclass(frozen=True, eq=False)
class BuiltIn:
    guide: Network  # restores one scan
    joiner: Network  # restores a page that was joined from several
    blenders: Mapping[int, Blender]  # by scale, for the votes of a page on itself
    pages: Plane  # sharp 8-bit pages, for the published methods to search

    def to_arrays(self) -> dict[str, Plane]:
        arrays = self.guide.to_arrays("guide") | self.joiner.to_arrays("joiner") | {"pages": self.pages}
        for scale, blender in self.blenders.items():
            arrays |= blender.to_arrays(f"blender{scale}")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Plane]) -> "BuiltIn":
        blenders = {scale: Blender.from_arrays(arrays, f"blender{scale}") for scale in SCALES}
        return cls(
            Network.from_arrays(arrays, "guide"), Network.from_arrays(arrays, "joiner"), blenders, arrays["pages"]
        )

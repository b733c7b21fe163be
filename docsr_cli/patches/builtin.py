"""What ships in the package: the trained networks and blenders, and some rendered example pages."""

from collections.abc import Mapping
from dataclasses import dataclass

from docsr_cli.image.grid import Plane
from docsr_cli.network.runtime import Network
from docsr_cli.patches.blender import Blender
from docsr_cli.settings import SCALES


@dataclass(frozen=True, eq=False)
class BuiltIn:
    network: Network
    blenders: Mapping[int, Blender]  # by scale, for the votes of a page on itself
    pages: Plane  # sharp 8-bit pages, for the published methods to search

    def to_arrays(self) -> dict[str, Plane]:
        arrays = {f"network.{name}": array for name, array in self.network.arrays.items()} | {"pages": self.pages}
        for scale, blender in self.blenders.items():
            arrays |= blender.to_arrays(f"blender{scale}")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Plane]) -> BuiltIn:
        network = {name.removeprefix("network."): arrays[name] for name in arrays if name.startswith("network.")}
        blenders = {scale: Blender.from_arrays(arrays, f"blender{scale}") for scale in SCALES}
        return cls(Network(network), blenders, arrays["pages"])

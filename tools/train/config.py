"""The settings of a training run, from a TOML file such as `config.toml`, which explains each."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

SHIPPED = Path(__file__).with_name("config.toml")


@dataclass(frozen=True)
class Config:
    rendered_pages: int
    real_share: float
    validation_every: int
    validation_pairs: int
    steps: int
    batch: int
    rate: float
    log_every: int
    joined_pages: int
    joined_from: float
    joined_share: float
    colour_pages: int
    colour_steps: int
    blender_pages: int
    calibration_pairs: int
    example_pages: int

    @classmethod
    def read(cls, path: Path) -> Config:
        return cls(**tomllib.loads(path.read_text()))

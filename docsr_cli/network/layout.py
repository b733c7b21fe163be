"""The weights of the two small networks that survey a page, `scene` and `lettering`."""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from docsr_cli.network.runtime import open_session

WEIGHTS = Path(__file__).with_name("layout.npz")


@cache
def load_network(name: str) -> onnxruntime.InferenceSession:
    with np.load(WEIGHTS) as graphs:
        return open_session(graphs[name].tobytes())

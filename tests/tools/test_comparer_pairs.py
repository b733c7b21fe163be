from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import ImageFont

from docsr_cli.files.database import load_builtin
from docsr_cli.multi.comparer import Verdict, judge

pytest.importorskip("torch", reason="training needs the extra `train`")

from tools.train import comparer

FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")


def test_the_shipped_comparer_agrees_with_the_labels_of_new_pairs(monkeypatch):
    monkeypatch.setattr(comparer, "font", lambda name, size: ImageFont.truetype(FONT, size))
    monkeypatch.setattr(comparer, "render", lambda seed, side: np.full((side, side), 220))
    network = load_builtin().network
    pairs = [pair for seed in range(4) for pair in comparer.make_pairs(np.random.default_rng(seed), network)]
    doubt = np.concatenate([1 - judge(first, other)[Verdict.SAME].ravel() for first, other, _ in pairs])
    labels = np.concatenate([labels.ravel() for _, _, labels in pairs])
    assert doubt[labels == Verdict.REPLACED].mean() > 0.25 and doubt[labels == Verdict.SAME].mean() < 0.1

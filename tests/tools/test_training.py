"""A run of the whole training pipeline, a few steps long."""

from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from pages import bicubic, mse, sample, scan_of
from PIL import Image, ImageFont

from docsr_cli.files.database import load_builtin
from docsr_cli.image.tiling import Workers
from docsr_cli.network.inputs import conditions, from_unit, input_layers
from docsr_cli.network.statistics import statistics
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.settings import Scanner
from docsr_cli.single.upscale import upscale_single

torch = pytest.importorskip("torch", reason="training needs the extra `train`")

from tools.train import artwork, loop, typefaces  # noqa: E402
from tools.train.__main__ import train_all  # noqa: E402
from tools.train.config import SHIPPED, Config  # noqa: E402
from tools.train.network import Network  # noqa: E402

FONT = Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf")
BRIEF = {
    "rendered_pages": 3, "validation_pairs": 4, "steps": 4, "batch": 2, "joined_pages": 2, "joined_share": 0.5,
    "colour_pages": 2, "colour_steps": 2, "blender_pages": 2, "calibration_pairs": 12,
    "example_pages": 1,
}  # fmt: skip


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The folder of a finished run, and what it made. One font and a few words stand in for the system's."""
    work = tmp_path_factory.mktemp("training")
    (work / "real").mkdir()
    for k in range(2):
        Image.fromarray(sample("text", "examples")[:480, 200 * k :][:, :480]).save(work / f"real/{k}.png")
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(artwork, "font", lambda name, size: ImageFont.truetype(FONT, size))
        patch.setattr(typefaces, "_words", lambda language: (["page", "of", "print"], np.array([0.3, 0.6, 1])))
        builtin = train_all(replace(Config.read(SHIPPED), **BRIEF), work, work / "real", load_builtin())
    np.savez(work / "builtin.npz", **builtin.to_arrays())
    return work, BuiltIn.from_arrays(dict(np.load(work / "builtin.npz")))


def test_what_it_packs_restores_a_page_and_its_validation_is_logged(run):
    work, builtin = run
    sharp = sample("text")[:120, :300]
    scan = scan_of(sharp)
    page = upscale_single(scan, builtin, None, scanner=Scanner(), method="guided", workers=Workers(1)).pixels
    assert mse(page, sharp) < 0.3 * mse(bicubic(scan, 2), sharp)
    assert "step 4" in (work / "network.log").read_text()


@pytest.mark.parametrize("head", ["2", "3", "4", "joined"])
def test_the_integer_graph_draws_what_pytorch_does(run, head):
    work, builtin = run
    network = Network()
    network.load_state_dict(torch.load(work / "network.pt", "cpu")["average"])
    layers = input_layers(scan_of(sample("text")[:128, 40:232]).astype(np.float32), None)
    told = conditions(2, None, None, jpeg=False, bilevel=False)
    (read,) = builtin.network.read([layers], told).styles
    with torch.no_grad():
        batch = torch.from_numpy(layers[None])
        style, _ = network.estimator(batch, *(torch.from_numpy(a[None]) for a in (statistics(layers[0]), told)))
        expected = from_unit(network.draw(batch, network.features(batch, style), head)[0, 0].numpy())
    assert read == pytest.approx(style[0].numpy(), abs=1e-3)
    assert mse(builtin.network.restorer(read, head)(layers), expected) < 2


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    def trained(name, stop_at=None):
        def loss(network, step, rng):
            if step == stop_at:
                raise KeyboardInterrupt
            return (network(loop.stacked(list(rng.normal(size=(4, 3))))) - 1).square().mean()

        torch.manual_seed(0)
        return loop.train(tmp_path / name, torch.nn.Linear(3, 2), loss, str, steps=16, rate=1, log_every=16).weight

    with pytest.raises(KeyboardInterrupt):
        trained("broken.pt", stop_at=14)
    assert torch.equal(trained("broken.pt", stop_at=1), trained("whole.pt"))

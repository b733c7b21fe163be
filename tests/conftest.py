"""Fixtures for the tests of files, batches and commands."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from pages import sample
from PIL import Image, ImageDraw, ImageFont
from threadpoolctl import threadpool_limits

from docsr_cli import build_db
from docsr_cli.batch import batch
from docsr_cli.batch.worker import perform
from docsr_cli.cli import group, info


class InlinePool:
    """Runs tasks in this process, which spares each test the start of a worker."""

    cores = slots = 1

    def __init__(self, jobs, preload):
        self._thread = ThreadPoolExecutor(1)
        self.close = self._thread.shutdown

    def submit(self, task, *arguments):
        return self._thread.submit(perform, partial(task, *arguments))

    def poll(self):
        return 0


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """As in the commands' workers: BLAS's own threads only slow small products down."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def docsr(here, monkeypatch):
    """Runs a command line in this process and checks its exit code. With --json, the result has `records`."""
    monkeypatch.setattr(batch, "LocalPool", InlinePool)
    monkeypatch.setattr(info, "LocalPool", InlinePool)

    def run(line, *more, code=0):
        arguments = [*line.split(), *map(str, more)]
        result = CliRunner().invoke(group.docsr, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert "docsr itself failed" not in result.output
        result.records = [json.loads(row) for row in result.stdout.splitlines()] if "--json" in arguments else None
        return result

    return run


@pytest.fixture
def fast(docsr):
    """upscale-single by its quickest method."""
    return lambda line, *more, code=0: docsr(f"upscale-single --method fast --json {line}", *more, code=code)


@pytest.fixture
def brief_training(monkeypatch):
    """For tests of a database's file and options, not of its quality."""
    monkeypatch.setattr("docsr_cli.patches.build.STEPS", 20)
    monkeypatch.setattr("docsr_cli.patches.build.REHEARSALS", {2: 1, 3: 1, 4: 1})


@pytest.fixture(scope="session")
def command():
    """The start of a command line that runs docsr as a process of its own."""
    return [sys.executable, "-c", "from docsr_cli.cli.main import main; main()"]


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)
        return value

    return wait


@pytest.fixture(scope="session")
def printed():
    """Makes a grey page of print. A block in its top left corner shows any turn or flip."""

    def make(width=64, height=48, seed=0, type_size=14):
        image, rng = Image.new("L", (width, height), 235), np.random.default_rng(seed)
        draw, font = ImageDraw.Draw(image), ImageFont.load_default(type_size)
        for top in range(14, height - type_size, type_size + 3):
            draw.text((3, top), "".join(rng.choice(list("abcdefghk 2345"), width // 6)), 25, font)
        draw.rectangle((0, 0, 20, 12), 25)
        return image

    return make


@pytest.fixture
def coloured(printed):
    """The same page as blue ink on yellow paper."""
    grey = np.asarray(printed())
    return Image.fromarray(np.dstack([grey, grey, 160 - grey // 4]))


@pytest.fixture(scope="session")
def looks_like():
    """Whether two Pillow images of any sizes show the same page."""

    def compare(one, other, tolerance=8):
        small = [np.asarray(image.convert("RGB").resize((16, 12), Image.BOX), float) for image in (one, other)]
        return np.abs(small[0] - small[1]).mean() < tolerance

    return compare


@pytest.fixture(scope="session")
def text_db():
    return build_db([sample("text", "examples")], scale=3, blur=0.4, noise=4)


def pytest_configure(config):
    config.addinivalue_line("markers", "posix: needs links, signals, modes or file names that Windows lacks")


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("it needs POSIX")

"""What a run needs from its machine, what it leaves there, and what it says when something is missing."""

import errno
import os
import runpy
import subprocess
import sys
from unittest import mock

import cv2
import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

import docsr_cli
from docsr_cli import settings
from docsr_cli.batch import executor, pipeline
from docsr_cli.files.failures import decoding
from docsr_cli.jit import KNOWN_VERSIONS

KERNEL = "from docsr_cli.jit import kernel\n\n@kernel\ndef double(x):\n    return 2 * x\n"
API_CALL = "import docsr_cli, numpy; docsr_cli.upscale_single(numpy.eye(40, dtype='uint8'), method='fast')"


@pytest.mark.parametrize("way", ["command", "API"])
def test_a_run_writes_nothing_but_its_output(here, command, printed, way):
    printed().save("in.png")
    (here / "home").mkdir()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TMPDIR"), str(here / "home"))
    ordinary = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}  # not CI, say
    line = [*command, "upscale-single", "in.png", "-o", "out.png", "--method", "fast"]
    subprocess.run(line if way == "command" else [sys.executable, "-c", API_CALL], env=ordinary | folders, check=True)
    assert {path.name for path in here.rglob("*")} - {"out.png"} == {"home", "in.png"}


def test_the_api_imports_nothing_that_only_posix_has():
    hide = "import sys, subprocess; sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'resource', 'pwd', 'grp']))"
    subprocess.run([sys.executable, "-c", f"{hide}; {API_CALL}"], check=True)


@pytest.fixture
def load_kernel(here, monkeypatch):
    """Each call stands for a new process: it says whether the kernel came from the cache."""
    (here / "kernels.py").write_text(KERNEL)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(here))

    def load():
        double = runpy.run_path(str(here / "kernels.py"), run_name="__main__")["double"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return load


known_numba = pytest.mark.skipif(numba.version_info.short not in KNOWN_VERSIONS, reason="it gets its own cache")


@known_numba
@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_an_emptied_kernel_cache_costs_one_recompile(here, load_kernel, damaged):
    assert [load_kernel(), load_kernel()] == [False, True]
    (file,) = here.rglob(damaged)
    file.write_bytes(b"")
    assert [load_kernel(), load_kernel()] == [False, True]


@known_numba
def test_a_full_disk_under_the_kernel_cache_costs_a_recompile(load_kernel, monkeypatch):
    def fill_up(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fill_up)
    assert [load_kernel(), load_kernel()] == [False, False]


def test_an_unknown_numba_is_used_only_by_its_public_names(load_kernel, monkeypatch):
    monkeypatch.setattr("numba.__version__", "9.0.0")
    monkeypatch.setattr("docsr_cli.jit._dispensable_cache", None)
    assert [load_kernel(), load_kernel()] == [False, True]


def opencv_runs_out(*arguments, **options):
    cv2.resize(np.zeros((2, 2, 4)), (2**30, 2**25))


def onnxruntime_runs_out(*arguments, **options):
    import onnxruntime

    onnxruntime.OrtValue.ortvalue_from_shape_and_type([2**30, 2**28], np.float32)


def a_decoder_runs_out(*arguments, **options):
    with decoding("in.png"):
        opencv_runs_out()


def llvmlite_runs_out(*arguments, **options):
    from llvmlite.binding import ffi

    with mock.patch("ctypes.CDLL", side_effect=OSError("libllvmlite.so: failed to map segment from shared object")):
        ffi._lib_wrapper()._load_lib()


@pytest.mark.parametrize("fault", [opencv_runs_out, onnxruntime_runs_out, a_decoder_runs_out, llvmlite_runs_out])
def test_lack_of_memory_is_called_that(fast, printed, monkeypatch, fault):
    monkeypatch.setattr("docsr_cli.single.upscale.upscale_single", fault)
    printed().save("in.png")
    assert "in.png: memory ran out; use fewer --jobs" in fast("in.png -o out.png", code=1).stderr
    with pytest.raises(MemoryError, match="memory ran out"):
        docsr_cli.upscale_single(np.asarray(printed()))


@pytest.mark.parametrize("module", ["docsr_cli.single.upscale", "docsr_cli.files.tiff", "docsr_cli.batch.page"])
def test_a_failed_import_is_called_that(fast, printed, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delattr("docsr_cli.batch.page", raising=False)
    printed().save("in.tif")
    assert f"a library cannot be imported (import of {module}" in fast("in.tif -o out.png", code=1).stderr


@pytest.mark.parametrize(
    ("files", "cores", "workers"),
    [
        ({"cpu.max": "max 100000", "memory.max": "max"}, 8, 8),
        ({"cpu.max": "250000 100000"}, 3, 3),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000", "memory.max": str(2**31)}, 8, 2),
        ({"memory/memory.limit_in_bytes": str(2**28)}, 8, 1),
        ({"slurm/job/cpu.max": "400000 100000", "slurm/job/step/cpu.max": "max 100000", "slurm/cpu.max": "6 1"}, 4, 4),
        ({"slurm/job/step/memory.high": str(2**31), "memory.max": str(2**40), "other/cpu.max": "1 1"}, 8, 2),
        ({"cpu/v1/cpu.cfs_quota_us": "300000", "cpu/v1/cpu.cfs_period_us": "100000"}, 3, 3),
    ],
)
def test_a_containers_limits_set_the_default_workers(here, monkeypatch, files, cores, workers):
    for name, text in files.items():
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_text(text + "\n")
    (here / "own").write_text("3:cpu,cpuacct:/v1\n2:memory:/elsewhere\n0::/slurm/job/step\n")
    monkeypatch.setattr(settings, "OWN_CGROUPS", here / "own")
    monkeypatch.setattr(settings, "CGROUP", here)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    assert (settings.usable_cores(), executor.default_workers()) == (cores, workers)


def test_new_weights_redo_an_output(here, fast, printed, monkeypatch):
    monkeypatch.setattr(pipeline, "PACKAGE", here)
    (here / "network").mkdir()
    monkeypatch.setattr(pipeline, "weights_hash", pipeline.weights_hash.__wrapped__)
    printed().save("in.png")
    for weights, status in ((b"old", "done"), (b"old", "skipped"), (b"new", "done")):
        (here / "network/weights.npz").write_bytes(weights)
        assert fast("in.png -o out.png").records[0]["status"] == status

"""Real worker processes: crashes, Ctrl-C, kills, runs side by side, and a cluster."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from docsr_cli.batch.executor import LocalPool, WorkerLost
from docsr_cli.batch.pipeline import assignments
from docsr_cli.batch.threads import GrantedWorkers

FAST = ["upscale-single", "--method", "fast", "--json"]


def contents(folder):
    """Every file and leftover in a folder. Equal bytes mean equal pixels."""
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def finished(folder):
    return list(Path(folder).glob("[!.]*"))


@pytest.fixture(scope="module")
def archive(tmp_path_factory, printed, command):
    """A folder with scans, and beside it the result of an undisturbed run on one core."""
    root = tmp_path_factory.mktemp("archive")
    (root / "scans").mkdir()
    for number in range(12):
        printed(200, 160, number).save(root / f"scans/{number}.png")
    printed(90, 70).save(root / "scans/5-book.tif", save_all=True, append_images=[printed(seed=n) for n in range(4)])
    subprocess.run(
        [*command, *FAST, "scans", "-o", "expected", "--jobs", "1"], cwd=root, check=True, capture_output=True
    )
    return root


@pytest.fixture
def start(archive):
    """Starts a process in the archive, and ends it after the test."""
    with ExitStack() as stack:

        def popen(*arguments):
            process = subprocess.Popen(
                arguments,
                cwd=archive,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield popen


class Crash:
    """Ends the worker that unpickles it."""

    def __reduce__(self):
        return os._exit, (9,)


def test_a_task_that_kills_its_worker_fails_alone():
    with closing(LocalPool(2)) as pool:
        futures = [pool.submit(assignments, value) for value in ({"a": 1}, Crash(), {"b": 2}, {"c": 3})]
        assert isinstance(futures.pop(1).exception(), WorkerLost)
        assert [future.result() for future in futures] == [["a=1"], ["b=2"], ["c=3"]]


def test_cores_that_fall_idle_join_a_page_at_its_next_stage():
    gauges = [1, 0]
    workers = GrantedWorkers.of(gauges)
    assert set(workers.during(0, 0.5).map(lambda _: threading.current_thread(), range(4))) == {
        threading.current_thread()
    }
    assert gauges == [1, 0.5]
    gauges[0] = 3
    assert workers.during(0.5, 1).threads == 3


def test_a_killed_run_resumes_to_the_same_files(archive, command, start, wait_until):
    line, moment = [*command, *FAST, "scans", "-o", "killed", "--jobs", "2"], random.randint(1, 6)
    run = start(*line)
    wait_until(lambda: len(finished(archive / "killed")) >= moment)
    workers = psutil.Process(run.pid).children()
    run.kill()
    wait_until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in workers))
    again = start(*line)
    assert '"skipped"' in again.communicate()[0] and again.returncode == 0
    assert contents(archive / "killed") == contents(archive / "expected")


@pytest.mark.posix
def test_ctrl_c_leaves_only_whole_files(archive, command, start, wait_until):
    run = start(*command, *FAST, "scans", "-o", "stopped", "--jobs", "2")
    wait_until(lambda: list(archive.glob("stopped/.docsr-*")))
    os.killpg(run.pid, signal.SIGINT)
    assert "Traceback" not in run.communicate()[1] and run.returncode == 130
    left = {name: data for name, data in contents(archive / "stopped").items() if not name.endswith(".pages")}
    assert left.items() < contents(archive / "expected").items()


@pytest.mark.posix
def test_workers_are_not_held_to_a_low_limit_on_open_files(archive, command, start):
    run = start(
        "sh", "-c", 'ulimit -Sn 20 && exec "$@"', "sh", *command, *FAST, "scans/5-book.tif", "-o", "few/", "-j2"
    )
    assert run.communicate() and run.returncode == 0


def test_runs_side_by_side_share_a_folder(archive, command, start):
    runs = [start(*command, *FAST, "scans", "-o", "shared", "--jobs", "1") for _ in range(2)]
    assert [(run.communicate() and run.returncode) for run in runs] == [0, 0]
    assert contents(archive / "shared") == contents(archive / "expected")


def test_a_cluster_survives_losing_a_worker(archive, command, start, wait_until):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, processes=False, protocol="tcp://"
    ) as cluster:
        address = cluster.scheduler_address
        options = [
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        workers = [start(sys.executable, "-m", "distributed.cli.dask_worker", address, *options) for _ in range(2)]
        wait_until(lambda: len(cluster.scheduler.workers) == 2)
        run = start(*command, *FAST, "scans", "-o", "remote", "--scheduler", address)
        wait_until(lambda: finished(archive / "remote") or run.poll() is not None)
        workers[0].kill()
        results, messages = run.communicate()
        workers[1].kill()
    assert run.returncode == 0, messages
    assert [json.loads(line)["status"] for line in results.splitlines()] == ["done"] * 17
    assert contents(archive / "remote") == contents(archive / "expected")


def test_a_missing_scheduler_is_an_error(archive, fast, monkeypatch):
    monkeypatch.setattr("docsr_cli.batch.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "no Dask scheduler answers" in fast(f"-o out --scheduler {address}", archive / "scans", code=1).stderr


def test_the_parent_process_imports_nothing_heavy():
    heavy = {"numpy", "PIL", "pikepdf", "tqdm", "distributed"}
    check = f"import sys, docsr_cli.cli.main, docsr_cli.cli.group; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.posix
def test_a_terminal_gets_a_bar(archive, command):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run(
        [*command, *FAST, "scans", "-o", "expected"], cwd=archive, check=True, stdout=subprocess.PIPE, stderr=theirs
    )
    assert b"/13 pages" in os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)

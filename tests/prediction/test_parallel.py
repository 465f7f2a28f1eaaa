"""`predict` in worker processes and on a Dask cluster gives what one process gives."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from crashing_jobs import run_crashing_job
from helpers import compose_scene, load_portrait, run_cli, spawn_cli, write_file, write_video
from PIL import Image

import faceexpr
from faceexpr import FaceExprError, PartlyDoneError
from faceexpr.outputs.record_types import SCORE_TABLE, Status
from faceexpr.outputs.records import list_records
from faceexpr.prediction import scheduling
from faceexpr.support import progress
from faceexpr.support.jobs import JobEnd, iter_in_order

FRAME = compose_scene((1, 100, 60))


@pytest.fixture
def small_jobs(monkeypatch):
    """Any amount of work gets worker processes, and each photo job has three photos."""
    monkeypatch.setattr(scheduling, "_MIN_SECONDS_PER_PROCESS", 1e-6)
    monkeypatch.setattr(scheduling, "_PHOTO_JOB_SECONDS", 2.9 * scheduling._PHOTO_SECONDS)


@pytest.fixture
def crashing_study(small_jobs, monkeypatch):
    """Return the expected table of the inputs other than `always.mp4`."""
    for name in ("always", "b", "once", "z"):
        write_video(f"videos/{name}.mp4", [FRAME] * 3)
    for index in range(4):
        Image.fromarray(load_portrait(index + 1)).save(f"videos/zz{index}.png")
    expected = faceexpr.predict(sorted(Path("videos").iterdir())[1:], jobs=1)
    monkeypatch.setattr(scheduling, "_run_job", run_crashing_job)
    return expected


def read_visible_files(directory):
    paths = Path(directory).rglob("[!.]*.*")
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def get_statuses(directory):
    records = list_records(directory, SCORE_TABLE)
    return {Path(record.inputs[0].name).stem: record.status for record in records}


def test_outputs_and_messages_do_not_depend_on_the_number_of_jobs(small_jobs, monkeypatch):
    for name, frame_count in (("a", 2), ("b", 9), ("day2/c", 5)):
        write_video(f"study/{name}.mp4", [FRAME] * frame_count)
    for subject in range(1, 9):
        Image.fromarray(load_portrait(subject, 100 + 7 * subject)).save(f"study/p{subject}.png")
    write_file("study/p5-damaged.png", "text")
    options = ["--landmarks", "--person", "A=left", "--person", "B=0.9,0,0.1,1"]
    serial = run_cli("predict", "study", "-o", "serial/", "--jobs", 1, *options)
    monkeypatch.setattr("faceexpr.prediction.inference.Analyser.analyse_inputs", None)
    parallel = run_cli("predict", "study", "-o", "parallel/", "--jobs", 2, *options)
    assert serial.exit_code == parallel.exit_code == 1
    for text in ("study/b.mp4: B is never seen", "study/p5-damaged.png: not an image"):
        assert text in serial.stderr and text in parallel.stderr
    assert len(read_visible_files("serial")) == 9
    assert read_visible_files("parallel") == read_visible_files("serial")


def test_a_crashed_worker_costs_only_its_own_video(crashing_study):
    with pytest.raises(PartlyDoneError, match=r"1 of 8 .*\n.*always.mp4: its worker") as caught:
        faceexpr.predict("videos", output="out/", jobs=2)
    assert Path("once.crashed").exists()
    pd.testing.assert_frame_equal(caught.value.table[3:].reset_index(drop=True), crashing_study)
    statuses = dict.fromkeys(["b", "once", "z", "zz0"], Status.COMPLETE) | {
        "always": Status.INCOMPLETE
    }
    assert get_statuses("out") == statuses and len(pd.read_csv("out/once.csv")) == 3


@pytest.mark.xdist_group("forks")
def test_a_lost_dask_worker_costs_only_its_own_video(crashing_study, monkeypatch):
    import dask
    from distributed import LocalCluster

    monkeypatch.setattr("faceexpr.support.cluster_jobs._BLOCK_BYTES", 1000)
    config = {"worker.multiprocessing-method": "forkserver", "scheduler.allowed-failures": 1}
    with (
        spawn_cli("--help"),  # It starts the fork server before Dask can choose what that imports.
        dask.config.set({f"distributed.{key}": value for key, value in config.items()}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=0,
            local_directory=Path("dask").absolute(),
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        pytest.raises(PartlyDoneError, match=r"1 of 8 .*\n.*always.mp4: its worker") as caught,
    ):
        faceexpr.predict("videos", output="out/", cluster=cluster.scheduler_address)
    assert Path("once.crashed").exists()
    pd.testing.assert_frame_equal(caught.value.table, crashing_study)
    statuses = dict.fromkeys(["b", "once", "z", "zz0"], Status.COMPLETE) | {"always": Status.FAILED}
    assert get_statuses("out") == statuses


def test_ctrl_c_in_a_script_without_a_main_guard_keeps_the_finished_tables():
    write_video("videos/a.mp4", [FRAME] * 2)
    for name in "bc":  # They must outlast the first video, even if its worker starts late.
        write_video(f"videos/{name}.mp4", [FRAME[:64, :64]] * 6000)
    script = write_file(
        "script.py",
        "import faceexpr, faceexpr.prediction.scheduling as scheduling, signal\n"
        # A shell's background job inherits an ignored SIGINT, and a terminal's job does not.
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "scheduling._MIN_SECONDS_PER_PROCESS = 1e-6\n"
        "print('started', flush=True)\n"
        "list(faceexpr.iter_predictions('videos', output='out/', overlay='out/', jobs=2))\n",
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script], **pipes, process_group=0) as process:
        try:
            while not Path("out/a.csv").exists():
                assert process.poll() is None
                time.sleep(0.02)
            workers = psutil.Process(process.pid).children()
        finally:
            os.killpg(process.pid, signal.SIGINT)
        stdout, stderr = process.communicate()
    assert stdout == "started\n" and stderr.count("KeyboardInterrupt") == 1
    assert len(workers) == 2
    for worker in psutil.wait_procs(workers, timeout=1)[1]:
        # A worker that has exited stays a zombie until the init process reaps it.
        with suppress(psutil.NoSuchProcess):
            assert worker.status() == psutil.STATUS_ZOMBIE
    assert get_statuses("out") == {"a": Status.COMPLETE, "b": Status.PENDING, "c": Status.PENDING}
    assert not any(Path("out").glob(".draft*"))


def test_an_error_in_a_worker_is_raised_as_it_is(small_jobs):
    videos = [write_video(f"{name}.mp4", [FRAME]) for name in "ab"]
    with pytest.raises(FaceExprError, match="regions of A and B overlap"):
        faceexpr.predict(videos, person={"A": "left", "B": "100,0,200,200"}, jobs=2)


def test_one_progress_report_covers_all_inputs(monkeypatch):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_SECONDS", 0)
    videos = [write_video(f"{count}.mp4", [FRAME] * count) for count in (3, 1)]
    lines = run_cli("predict", *videos, "-o", "out.csv").stderr.splitlines()
    percentages = [int(line.split()[1]) for line in lines]
    assert percentages == [25, 50, 75, 75, 100, 100]
    assert lines[2].startswith("Scoring: 75 % of 2 inputs, 0:00:0") and lines[2].endswith(" left")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"jobs": 0}, "integer from 1, got 0"), ({"jobs": 2, "cluster": "tcp://x"}, "no effect")],
)
def test_invalid_jobs_are_refused(options, message):
    with pytest.raises(FaceExprError, match=message):
        faceexpr.predict(FRAME, **options)


def test_interleaved_events_are_put_in_order():
    end = JobEnd()
    events = [(2, "c"), (1, "b1"), (9, "free"), (2, end), (0, "a"), (0, end), (1, "b2"), (1, end)]
    items = [item for _, item in iter_in_order(events, [range(3)])]
    assert items == ["free", "a", end, "b1", "b2", end, "c", end]

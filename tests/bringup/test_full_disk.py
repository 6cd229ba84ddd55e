"""Commands whose writes fail part of the way. A limit on each file's size stands for the disk."""

import ctypes.util
import json
import subprocess

import pytest

from command import PRISM

SHORT = "--set=task.time_limit_s=0.2"


@pytest.fixture(autouse=True)
def compiled(planner_for):
    """With no room, a command could not store its programs, and every process would compile them anew."""
    planner_for("ball")


def prism_with_room(size, *arguments):
    command = ["prlimit", f"--fsize={size}", PRISM, *arguments, SHORT]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 2, finished.stderr
    assert "Traceback" not in finished.stderr
    (error,) = (line for line in finished.stderr.splitlines() if line.startswith("error: "))
    return finished.stdout, error


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_run_prints_its_whole_result_and_leaves_nothing_half_written(tmp_path):
    (tmp_path / "result.json").write_text("earlier")
    video = ["--video", tmp_path / "ball.mp4"] if ctypes.util.find_library("OSMesa") else []
    printed, error = prism_with_room(1000, "run", "ball", "--out", tmp_path, *video)
    assert printed.startswith("ball, seed 0: FAILED")
    assert json.loads(printed[printed.index("{") :])["settings"]["task"]["time_limit_s"] == 0.2
    for name in ("result.json", "plant.mjb", "trace.npz", "report.html", *video[1:]):
        assert f"cannot write to {tmp_path / name}: " in error
    assert files_in(tmp_path) == {"previous-1/result.json": b"earlier"}


def test_bench_finishes_its_episodes_and_keeps_whole_lines(tmp_path):
    printed, error = prism_with_room(6000, "bench", "ball", "--episodes=4", "--workers=1", "--json", "--out", tmp_path)
    results = json.loads(printed)[0]["results"]
    saved = [json.loads(line) for line in (tmp_path / "episodes.jsonl").read_text().splitlines()]
    assert 0 < len(saved) < len(results) == 4
    assert saved == results[: len(saved)]
    assert "episodes.jsonl: File too large" in error
    assert files_in(tmp_path).keys() == {"episodes.jsonl", "report.md"}


def test_tune_stops_with_its_journal_whole_and_goes_on_when_there_is_room(tmp_path):
    tune = "tune", "ball", "--trials=10", "--episodes=1", "--finalists=1", "--final-episodes=2", "--workers=1"
    _, error = prism_with_room(5000, *tune, "--out", tmp_path)
    assert "trials.jsonl: File too large. The work so far is kept" in error
    first = (tmp_path / "trials.jsonl").read_text()
    assert first.endswith("}\n")

    printed, error = prism_with_room(20_000, *tune, "--out", tmp_path)
    assert (tmp_path / "trials.jsonl").read_text().startswith(first)
    assert (tmp_path / "weights.yaml").read_text() in printed
    assert "report.html: File too large" in error


def test_a_result_that_standard_output_cannot_take_goes_to_standard_error():
    with open("/dev/full", "w") as full:
        finished = subprocess.run([PRISM, "check"], stdout=full, stderr=subprocess.PIPE, text=True)
    *_, result, error = finished.stderr.splitlines()
    assert (finished.returncode, "the settings suit `ball`" in result) == (2, True)
    assert error.startswith("error: cannot write to standard output: No space left")

"""PRISM as users install it: outside the checkout, with no ROS and no extras."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from example_files import ROOT

UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, **options)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The tree as it is now, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "The tree"]):
        run("git", *command, cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_prism_runs_ball_and_a_step_file_and_names_each_missing_extra(repository, tmp_path, source):
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(UV, "build", "--wheel", "--out-dir", tmp_path, repository, check=True)
        (package,) = tmp_path.glob("*.whl")
    run(UV, "venv", "--python", sys.executable, tmp_path / "venv", check=True)
    installed = run(
        UV, "pip", "install", "--python", tmp_path / "venv", "--constraint", ROOT / "constraints.txt", package
    )
    assert installed.returncode == 0, installed.stderr
    assert "rclpy" not in installed.stderr

    prism = tmp_path / "venv" / "bin" / "prism"
    finished = run(prism, "run", "ball", "--json", "--out", "out", cwd=tmp_path)
    assert json.loads(finished.stdout)["success"], finished.stderr
    assert (tmp_path / "out" / "report.html").exists()
    steps = shutil.copytree(ROOT / "examples" / "steps", tmp_path / "steps")
    finished = run(prism, "run", "drawer.yaml", "--json", cwd=steps)
    assert json.loads(finished.stdout)["success"], finished.stderr
    for arguments, extra in (
        (
            ("run ball --view", "view"),
            ("run ball --video ball.mp4", "view"),
            ("bench ball --ray-address 127.0.0.1:1", "ray"),
            ("replay bag", "robot"),
            ("run ball --set planner.backend=mjx-warp", "warp"),
        )
        if source == "wheel"
        else ()
    ):
        refused = run(prism, *arguments.split(), cwd=tmp_path)
        assert (refused.returncode, f"`{extra}` extra" in refused.stderr) == (2, True), refused.stderr

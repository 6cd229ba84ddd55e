"""What a user waits for, through each interface, beside its plain cost. It prints the table of waits.md.

The plain cost is that of the libraries doing the same work bare, or of the same work in a process that is already warm.
"""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

os.environ["MUJOCO_GL"] = "osmesa"

import mujoco
import numpy as np
import things
import trimesh
import typer
from playwright.sync_api import sync_playwright

from command import prism, start
from harness import Lab
from prism_bringup.bags import Recording
from prism_bringup.view import editing
from prism_bringup.view.video import FORMATS
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_planner.guide.grasps import for_fingers
from prism_planner.guide.rrt import finish
from prism_planner.tasks.registry import load_task
from prism_tuning import evidence
from prism_tuning.episode import Episode
from test_steps import launch

SEED, EPISODES = 6000, 8
LIBRARIES = "import jax, mujoco, pydantic, scipy.spatial, trimesh, typer, yaml; jax.jit(lambda x: x + 1)(1.0)"


def timed(work, times=1):
    """The median, s."""

    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return median(once() for _ in range(times))


def command(*arguments, times=1):
    return timed(lambda: prism(*arguments, check=True), times)


def python(code, times=3):
    return timed(lambda: subprocess.run([sys.executable, "-c", code], check=True), times)


def row(feature, interface, size, seconds, plain=None, what=""):
    beside = f"{plain:.2f} s: {what} | {seconds / plain:.1f}" if plain else " | "
    print(f"| {feature} | {interface} | {size} | {seconds:.2f} s | {beside} |", file=sys.__stdout__, flush=True)


def meshes(folder):
    rng = np.random.default_rng(SEED)
    scan = things.mesh_of("cup", rng)
    while 4 * len(scan.faces) < 500_000:
        scan = scan.subdivide()
    scan.vertices += rng.normal(0, 3e-5, scan.vertices.shape)
    for number, mesh in enumerate((things.mesh_of("cup", rng), scan)):
        mesh.export(file := folder / f"mesh{number}.stl")
        job = things.job("hand_e", {"cup": {"file": str(file), "mass": 0.1, "start": {"xyz": [0, 0.2]}}}, ["home"])
        (folder / "mesh.yaml").write_text(json.dumps(job))
        size, plain = f"{len(mesh.faces):,} triangles", timed(lambda file=file: trimesh.load_mesh(file).convex_hull, 3)
        for feature in ("Loading a new mesh", "Loading it again"):
            seconds = timed(lambda: load_settings([folder / "mesh.yaml"], []))
            row(feature, "Python", size, seconds, plain, "trimesh's load and hull")
        scene = load_task(str(folder / "mesh.yaml"), load_settings([], [])).scene
        search = for_fingers(scene.objects["cup"], scene.tools.each[0], np.array([0.0, 0, 1]))
        row("Grasp search", "Python", size, timed(lambda search=search: finish(search)))


def commands(task, size, folder, imports):
    """Returns how long the look-ahead takes, s."""
    Episode(planner := Planner(task), SEED).run(task)  # compiles
    made = timed(lambda: Planner(task))
    looked = timed(lambda: planner.check(Episode(planner, SEED).observe()))
    episode = Episode(planner, SEED)
    ran = timed(lambda: episode.run(task))
    row("A planner", "Python", size, made)
    row("Look-ahead", "Python", size, looked)
    seed = f"--set=seed={SEED}"
    row("`check`", "Command", size, command("check", task, seed, times=3), imports + looked, "imports, look-ahead")
    row("`run`", "Command", size, alone := command("run", task, seed), imports + ran, "imports, episode")
    saved = timed(lambda: (evidence.plant(episode), evidence.trace(episode)))
    seconds = command("run", task, seed, "--out", folder / "out")
    row("`run --out`", "Command", size, seconds, imports + ran + saved, "the same, model and trace")

    width, height, rate = FORMATS[".mp4"]
    model, data = episode.trial.plant.model, episode.trial.plant.data
    model.vis.global_.offwidth, model.vis.global_.offheight, model.vis.quality.shadowsize = width, height, 1024
    model.vis.quality.numslices, model.vis.quality.numstacks = 16, 8
    with mujoco.Renderer(model, height, width) as renderer:
        renderer.update_scene(data)
        frames = timed(renderer.render, 15) * rate * episode.time
    seconds = command("run", task, seed, "--video", folder / "film.mp4")
    row("`run --video`", "Command", size, seconds, alone + frames, "`run`, MuJoCo's frames")
    if ran < 10:
        each = timed(lambda: [Episode(planner, SEED + n).run(task) for n in range(EPISODES)]) / EPISODES
        seconds = command("bench", task, f"--episodes={EPISODES}", f"--first-seed={SEED}", "--out", folder / "bench")
        plain = imports + EPISODES * each / len(os.sched_getaffinity(0))
        row(f"`bench --out`, {EPISODES} episodes", "Command", size, seconds, plain, "imports, episodes over the cores")
        options = "--trials=12", "--episodes=2", "--finalists=1", "--final-episodes=4", "--out", folder / "tune"
        plain = imports + 32 * each / len(os.sched_getaffinity(0))
        row("`tune`, 32 episodes", "Command", size, command("tune", task, *options), plain, "the same")
    return looked


def view(task, size, imports):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        ).new_page()
        began, process = time.perf_counter(), start("run", task, "--view")
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            row("Serving", "View", size, time.perf_counter() - began, imports + python("import viser", 1), "imports")
            row("Showing", "View", size, timed(lambda: (page.goto(url), page.wait_for_selector("#status"))))
        finally:
            process.kill()
    planner = Planner(task)
    key, place = next(iter(editing.places(planner).items()))

    began = time.perf_counter()
    episode = Episode(moved := editing.moved(planner, key, place + 0.01), SEED)
    made = time.perf_counter() - began
    looked = timed(lambda: moved.check(episode.observe()))
    row("An object dragged", "View", size, made + looked, looked, "look-ahead from there")


def ros(task, size, folder, imports, looked):
    with redirect_stdout(io.StringIO()), Lab(folder, domain=91) as lab:  # which prints the nodes' logs
        seconds = timed(
            lambda: (launch(lab, Path(task), "sim", real_time_factor="1"), lab.wait(lab.action.server_is_ready))
        )
        nodes = len(lab.processes) / len(os.sched_getaffinity(0))
        row("Launch to armed", "ROS", size, seconds, imports * nodes, "each node's imports over the cores")
        began, handle = time.perf_counter(), lab.begin()
        lab.wait(lambda: any(status.phase != "look_ahead" for status in lab.statuses))
        row(
            "Goal to first motion", "ROS", size, time.perf_counter() - began, looked + 0.15, "look-ahead, first latency"
        )
        assert lab.result(handle).success
        planning = sum(status.plan_ms for status in lab.statuses) / 1e3
    size += f", {Recording(folder / 'bag').cycle_count} cycles"
    row("`replay`", "Command", size, command("replay", folder / "bag"), imports + planning, "imports, planning")


def main(only: str = "") -> None:
    """`only` may be start, meshes, small or large. The large job needs PRISM_YCB."""
    print("| Feature | Through | Input | Wait | Plain cost | Ratio |\n|---|---|---|---|---|---|")
    imports = python(LIBRARIES)
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"] = str((folder := Path(name)) / "cache")
        if only in ("", "start"):
            row(
                "`--help`",
                "Command",
                "",
                command("--help", times=3),
                python("import rich.progress, typer, yaml"),
                "imports",
            )
            row("`check`, with no cache", "Command", "`ball`", command("check", "ball"))
            row("`check`", "Command", "`ball`", command("check", "ball", times=3), imports, "imports")
        if only in ("", "meshes"):
            meshes(folder)
        for scale, size, *drawn in ("small", "One mesh", "shapes", "tee"), ("large", "Five into a bin", "bin", "five"):
            if only in ("", scale):
                (own := folder / scale).mkdir()
                looked = commands(task := things.step_file(*drawn, SEED, own), size, own, imports)
                view(task, size, imports)
                ros(task, size, own, imports, looked)


if __name__ == "__main__":
    typer.run(main)

"""What objects from files cost: a step among ten meshes, the memory, and the wait for a new file's first motion."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import things

STARTED = time.perf_counter()
PLACES = [(x, y) for y in (0.5, -0.5) for x in (-0.5, -0.25, 0, 0.25, 0.5)]


def measure(task: str) -> dict:
    from prism_planner import Planner
    from prism_tuning.episode import Episode

    waits = []

    def note(episode: Episode) -> None:
        if not waits and episode.supervisor.plan.points.any():
            waits.append(time.perf_counter() - STARTED)

    record = Episode(planner := Planner(task), 1000, note).run(planner.task.name).record
    assert record["success"], record["failure"]
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"step_ms": record["plan_ms"]["p50"], "first_motion_s": round(waits[0], 1), "megabytes": round(megabytes)}


def main(folder: Path) -> None:
    start, steps = {"xyz": [-0.3, 0.15]}, [{"place": {"object": "thing", "to": {"xyz": [-0.2, -0.2]}}}]
    die = {"shape": "box", "size": [0.03] * 3, "mass": 0.04, "start": start}
    others = sorted(things.TOOL_FOR.keys() - {"foam_brick", "hammer", "power_drill"})
    meshes = {"thing": {"file": str(things.YCB / "foam_brick.xml"), "start": start}}
    meshes |= {
        n: {"file": str(things.YCB / f"{n}.xml"), "start": {"xyz": at}} for n, at in zip(others, PLACES, strict=False)
    }
    scan = {"file": str(things.YCB / "banana" / "textured.obj"), "mass": 0.066, "start": start}
    things.mesh_of("cup", np.random.default_rng(1000)).export(folder / "cup.stl")
    cup = {"file": str(folder / "cup.stl"), "mass": 0.1, "start": start}
    jobs = {"one primitive": {"thing": die}, "ten meshes": meshes, "a scan": {"thing": scan}, "a cup": {"thing": cup}}
    for name, objects in jobs.items():
        (folder / f"{name}.yaml").write_text(json.dumps(things.job("2f85", objects, steps)))

    for name, cache in (
        ("ball", "a"),
        ("a scan", "b"),
        ("a cup", "b"),
        *[(n, "b") for n in ("ten meshes", "one primitive")] * 2,
    ):
        task, fresh = str(folder / f"{name}.yaml") if name in jobs else name, not (folder / cache).exists()
        environment = os.environ | {"XDG_CACHE_HOME": str(folder / cache)}
        printed = subprocess.run(
            [sys.executable, __file__, task], env=environment, check=True, stdout=subprocess.PIPE, text=True
        )
        print(name, "with an empty cache" * fresh, printed.stdout, end="", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(measure(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as name:
            main(Path(name))

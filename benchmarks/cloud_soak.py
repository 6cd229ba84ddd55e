"""The planner node's memory over minutes of clouds, while `ball` goes to and fro over a wall that only they show."""

import tempfile
import time
from itertools import cycle
from pathlib import Path

import psutil
import typer

from harness import Lab, pose_at
from prism_core import ros_names

SETTINGS = "clouds: [/camera/points]\ncamera: {hides_obstacles: true}\n"


def main(minutes: float = 10) -> None:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder), domain=91) as lab:
        (file := Path(folder) / "cell.yaml").write_text(SETTINGS)
        lab.start("sim", "-m", "prism_bringup.sim", config=file)
        planner = psutil.Process(lab.start("planner", "-m", "prism_planner.node", config=file).pid)
        goals, reasons, sizes, steps = cycle([pose_at(0, y, 0.3) for y in (0.27, -0.27)]), [], [], []
        first, began = lab.state().tick, time.monotonic()
        while (seconds := (lab.state().tick - first) * 0.002) < 60 * minutes:
            reasons.append(lab.run(goal=next(goals)).reason)
            if lab.state().fault:  # it latches
                lab.call(ros_names.ARM)
            sizes.append(planner.memory_info().rss / 2**20)
            steps += [each.plan_ms for each in lab.statuses]
        wall = time.monotonic() - began
    print(f"{reasons.count('done')} of {len(reasons)} goals in {seconds:.0f} s, which took {wall:.0f} s", set(reasons))
    print("MiB after the first goal and each quarter:", [round(sizes[n * (len(sizes) - 1) // 4], 1) for n in range(5)])
    print(f"a step's median: {sorted(steps)[len(steps) // 2]:.1f} ms")


if __name__ == "__main__":
    typer.run(main)

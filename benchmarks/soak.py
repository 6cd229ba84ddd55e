"""Repeated goals through planner, bridge, ur_rtde and emulator: memory over time, and the jitter of the commands."""

import tempfile
import time
from itertools import cycle
from pathlib import Path

import psutil
import typer
from diagnostic_msgs.msg import DiagnosticArray

from cell import Cell, arm_processes
from harness import Lab, pose_at
from prism_core import ros_names

GOALS = (pose_at(0.05, 0.27, 0.3), pose_at(-0.05, -0.27, 0.3))  # back and forth over the wall


def main(minutes: float = 10) -> None:
    with tempfile.TemporaryDirectory() as logs, Lab(Path(logs), domain=91) as lab:
        cell = Cell(lab, launch={})
        lab.wait(lab.action.server_is_ready)
        cell.arm()
        lab.node.destroy_subscription(cell.joint_subscription)
        reports = lab.listen(DiagnosticArray, ros_names.DIAGNOSTICS)
        watched = {name: psutil.Process(lab.processes[name].pid) for name in ("planner", "bridge")}
        began, outcomes = time.monotonic(), []
        for goal in cycle(GOALS):
            result = lab.run("ball", goal)
            outcomes.append(result.success and lab.verdict().success)
            if lab.state().fault:
                print(f"fault: {lab.state().fault}; armed again: {lab.call(ros_names.ARM).message}")
            watched |= {f"arm {number}": each for number, each in enumerate(arm_processes(lab.processes["bridge"]))}
            memory = ", ".join(f"{name} {each.memory_info().rss / 2**20:.1f}" for name, each in watched.items())
            print(f"{time.monotonic() - began:4.0f} s: {result.reason}; MiB: {memory}", flush=True)
            if time.monotonic() - began > 60 * minutes:
                break
        bridge = [report.status[0] for report in reports if report.status[0].name == "prism: bridge"][-1]
        print(
            f"{sum(outcomes)} of {len(outcomes)} goals;",
            "; ".join(f"{each.key} {each.value}" for each in bridge.values),
        )


if __name__ == "__main__":
    typer.run(main)

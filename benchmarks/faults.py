"""Each fault, in real time through bridge, ur_rtde and emulator, while the arms carry the payload at their fastest.

One episode is planned in lockstep first. Its plans are then sent again for each fault, to a fresh plant.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from std_msgs.msg import Bool, Float64

from cell import Cell
from fault_matrix import FAULTS, suffering
from harness import Lab
from player import LATENCY, Player
from prism_bringup.emulator.node import HELD, PEAK_FORCE, WRIST_FORCE
from prism_core.plan import Plan
from prism_core.settings_file import load_settings
from prism_core.spline import TICK
from prism_planner import Planner
from prism_tuning.episode import Episode


def record(task: str) -> tuple[list[Plan], int]:
    """An episode's plans, and the tick at which the tools are fastest with the payload in the air."""
    plans, speeds = [], {}

    def keep(episode: Episode) -> None:
        plans.append(plan := episode.supervisor.plan)
        if episode.trial.judge.airborne:
            ticks = np.arange(plan.first_tick, episode.trial.tick + 1)
            tips = episode.planner.task.scene.tips(plan.position(ticks * TICK)).position
            speeds.update(zip(ticks, np.linalg.norm(np.diff(tips, axis=0), axis=-1).min(axis=1) / TICK, strict=False))

    planner = Planner(task, load_settings([], [f"planner.latency_periods={LATENCY}"]))
    if failure := Episode(planner, planner.settings.seed, keep).run(task).record["failure"]:
        raise SystemExit(f"the episode itself fails: {failure}")
    return plans, max(speeds, key=speeds.__getitem__)


def main(task: str = "ball", only: Annotated[list[str] | None, typer.Option(help="A fault's name.")] = None) -> None:
    plans, fastest = record(task)
    print("| Fault | Tools' speed | At rest after | Change in the tools' distance | Payload | Peak force | At rest |")
    with tempfile.TemporaryDirectory() as logs, Lab(Path(logs), domain=91) as lab:
        cell, player = Cell(lab, task), Player(lab)
        cell.start_bridge()
        for number, name in enumerate(only or FAULTS):
            if number:
                lab.end("emulator")
                cell.start_emulator()
            cell.activate()
            cell.arm()
            player.play(plans)
            lab.wait(lambda: player.elapsed >= fastest or player.fault)
            if player.fault:
                raise SystemExit(f"the arms stopped before `{name}` was injected: {player.fault}")
            speed = cell.tools_speed()
            with suffering(cell, player, FAULTS[name]) as (seconds, change):
                held = lab.next(Bool, HELD).data
                peak, left = (lab.next(Float64, topic).data for topic in (PEAK_FORCE, WRIST_FORCE))
            row = name, f"{speed:.2f} m/s", f"{seconds:.2f} s", f"{1e3 * change:.1f} mm", "kept" if held else "dropped"
            print(f"| {' | '.join(row)} | {peak:.0f} N | {left:.0f} N |", flush=True)


if __name__ == "__main__":
    typer.run(main)

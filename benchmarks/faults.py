"""Each fault, in real time through bridge, ur_rtde and emulator, while the arms carry the object at their fastest.

One episode is planned in lockstep first. Its plans are then sent again for each fault, to a fresh plant.
"""

import re
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from std_msgs.msg import Bool, Float64

from cell import Cell, gone
from fault_matrix import FAULTS, Fault, suffering
from harness import Lab
from player import Player
from prism_bringup.emulator.node import HELD, PEAK_FORCE, WRIST_FORCE
from prism_core.plan import Plan
from prism_core.spline import TICK
from prism_planner import Planner
from prism_tuning.episode import Episode

COLUMNS = "Fault", "Tools' speed", "At rest after", "Change in the tools' distance", "Object", "Peak force", "At rest"
TRIES = 3


def record(task: str) -> tuple[list[Plan], int]:
    """An episode's plans, and the tick at which the tools are fastest with the object in the air."""
    plans, speeds = [], {}

    def keep(episode: Episode) -> None:
        plans.append(plan := episode.supervisor.plan)
        if episode.trial.judge.airborne:
            ticks = np.arange(plan.first_tick, episode.trial.tick + 1)
            tips = episode.planner.task.scene.tips(plan.position(ticks * TICK)).position
            speeds.update(zip(ticks, np.linalg.norm(np.diff(tips, axis=0), axis=-1).min(axis=1) / TICK, strict=False))

    planner = Planner(task)
    if failure := Episode(planner, planner.settings.seed, keep).run(task).record["failure"]:
        raise SystemExit(f"the episode itself fails: {failure}")
    return plans, max(speeds, key=speeds.__getitem__)


def measure(cell: Cell, player: Player, fault: Fault, plans: list[Plan], fastest: int) -> list[str] | str:
    """A row's figures, or what else stopped the arms: a plan has 50 ms to arrive, which a busy machine can miss."""
    lab = cell.lab
    cell.activate()
    cell.arm()
    player.play(plans)
    lab.wait(lambda: player.elapsed >= fastest or player.fault)
    if player.fault:
        player.stop()
        lab.wait(lambda: all(map(gone, cell.arm_processes)))
        return player.fault
    speed = cell.tools_speed()
    with suffering(cell, player, fault) as (seconds, change):
        if fault.reason and not re.search(fault.reason, reason := lab.state(lambda state: state.fault).fault):
            return reason
        held = "kept" if lab.next(Bool, HELD.format(cell.scene.first)).data else "dropped"
        forces = [f"{lab.next(Float64, topic).data:.0f} N" for topic in (PEAK_FORCE, WRIST_FORCE)]
    return [f"{speed:.2f} m/s", f"{seconds:.2f} s", f"{1e3 * change:.1f} mm", held, *forces]


def main(task: str = "ball", only: Annotated[list[str] | None, typer.Option(help="A fault's name.")] = None) -> None:
    plans, fastest = record(task)
    print(f"| {' | '.join(COLUMNS)} |")
    with tempfile.TemporaryDirectory() as logs, Lab(Path(logs), domain=91) as lab:
        cell = Cell(lab, task)
        player = Player(lab, cell.scene.robot.joint_names)
        cell.start_bridge()
        for name in only or FAULTS:
            for _ in range(TRIES):
                row = measure(cell, player, FAULTS[name], plans, fastest)
                lab.end("emulator")
                cell.start_emulator()
                if isinstance(row, list):
                    print(f"| {name} | {' | '.join(row)} |", flush=True)
                    break
                print(f"`{name}` was not measured, since the arms stopped for another reason: {row}", flush=True)


if __name__ == "__main__":
    typer.run(main)

"""The page of one episode: its commands against their limits, its costs, phases and wrist forces."""

from itertools import groupby
from typing import Any

import numpy as np

from prism_core.limits import RATES, Limits
from prism_core.safety.supervisor import WATCH_TICKS
from prism_core.spline import TICK
from prism_planner.scene.spec import arm_addresses
from prism_planner.world.episode import Episode
from prism_tuning.pages.page import BAD, FAINT, Page, plain_log, term_style
from prism_tuning.report import describe

UNITS = ("rad/s", "rad/s²", "rad/s³")
NAME_WIDTH = 0.02  # of a figure's
MOST_POINTS = 1500  # a line


def episode_page(episode: Episode, record: dict[str, Any]) -> str:
    """The HTML for an episode that has run, and its result's `record`."""
    headline, *details = describe(record).splitlines()
    page, trace, settings = Page(headline), episode.trace(), episode.planner.settings
    page.table([("", ""), *((line[2:14].strip(), line[14:]) for line in details)])
    phases = [(name, next(group)[0]) for name, group in groupby(episode.cycles, key=lambda cycle: cycle[1].phase)]

    def mark_phases(axes: Any, named: bool = True) -> None:
        # The longest phases are named first, and a name that would print over another is left out.
        starts, taken = np.array([began for _, began in phases]), list[float]()
        room = NAME_WIDTH * episode.time * (1 if axes.get_subplotspec().get_geometry()[1] == 1 else 2.2)
        for row in np.argsort(-np.diff(starts, append=episode.time)):
            name, began = phases[row]
            axes.axvline(began, color=FAINT, linewidth=0.6)
            if named and all(abs(began - other) > room for other in taken):
                taken.append(began)
                axes.text(began, 1.02, name, transform=axes.get_xaxis_transform(), rotation=90, fontsize=8, ha="center")

    page.heading("Joint commands against their limits")
    scene, robot = episode.planner.task.scene, settings.cell.robot
    rates, commands = robot.split(Limits.of(settings).rates), np.pad(trace["command"], ((2, 0), (0, 0)))
    every = slice(None, None, 1 + len(commands) // MOST_POINTS)
    shape = len(RATES), len(robot.arms)
    with page.figure("Velocity, acceleration and jerk", *shape, 7, sharex=True, sharey="row", squeeze=False) as plots:
        for (order, index), axes in np.ndenumerate(plots):
            arm, limits = robot.arms[index], rates[index][order]
            values = np.diff(robot.split(commands)[index], order, axis=0) / TICK**order
            lines = axes.plot(TICK * np.arange(len(values))[every], values[every], linewidth=0.8)
            for line, limit in zip(lines, limits, strict=True):
                for bound in (-limit, limit):
                    axes.axhline(
                        bound, color=line.get_color() if np.ptp(limits) else BAD, linestyle="--", linewidth=0.8
                    )
            mark_phases(axes, named=order == 0)
            axes.set(ylabel=f"{RATES[order]}, {UNITS[order]}" * (index == 0))
            if order == len(RATES) - 1:
                axes.set(xlabel=f"{arm.side} arm, s")
                joints = [link.joint.removesuffix("_joint") for link in arm.model.links]
                axes.legend(lines, joints, loc="upper center", bbox_to_anchor=(0.5, -0.3), ncols=3)

    page.heading("Cost of the plan sent, by term")
    names = dict.fromkeys(name for _, status in episode.cycles for name in status.costs)
    with page.figure("Each term's cost", height=4) as axes:
        for index, name in enumerate(names):
            costs = [status.costs.get(name) or np.nan for _, status in episode.cycles]
            axes.plot([time for time, _ in episode.cycles], costs, label=name, linewidth=1, **term_style(index))
        mark_phases(axes)
        axes.set(xlabel="s", yscale="log", ylim=(1e-4, None))
        plain_log(axes.yaxis)
        axes.figure.legend(loc="outside right center")

    page.heading("Contact force at the wrists")
    page.text(
        "The lines are what the sensors read every 10 ms, with any noise. The stated peak is the true one, of any 2 ms."
    )
    positions = arm_addresses(episode.trial.plant.model, robot)[0]
    flanges = scene.flanges(trace["qpos"][WATCH_TICKS - 1 :: WATCH_TICKS, positions])
    forces = np.linalg.norm(scene.tools.contact_force(flanges, np.array(episode.wrist_forces)), axis=-1)
    with page.figure("Wrist forces, as their sensors read them") as axes:
        axes.plot(WATCH_TICKS * TICK * np.arange(len(forces)), forces, label=robot.sides, linewidth=1)
        axes.axhline(settings.limits.force_n, color=BAD, linestyle="--", linewidth=0.8, label="limit")
        axes.axhline(record["peak_force_n"], color=FAINT, linestyle=":", label="true peak")
        mark_phases(axes)
        axes.set(xlabel="s", ylabel="N")
        axes.figure.legend(loc="outside right center")
    return page.html()

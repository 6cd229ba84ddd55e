"""What an object weighs, and how hard the tools may and must squeeze it."""

from typing import NamedTuple

import numpy as np

from prism_core.failures import TOO_HEAVY
from prism_core.pose import Array, Floats
from prism_core.robot.tools import CLOSING, GRAVITY, GripperCommand
from prism_planner.guide.grasps import Grasps
from prism_planner.scene.objects import Body
from prism_planner.scene.state import Load, State
from prism_planner.tasks.fitness import guarded_force, hardest_squeeze
from prism_planner.tasks.steps.search import Search

WEIGHING_ERROR = 0.15  # kg; a weight this near to the declared range says no more than that does
MARGIN, UNSURE = (
    2.5,
    0.012,
)  # how many times what friction just needs fingers squeeze with, and m by which the centre may be off
BORNE_SHARE = 0.8  # of the guard's force, that a weight may take
PALM_TORSION = 0.01  # m


class Burden(NamedTuple):
    """An object with what rides on it: its mass at the least and at the most, kg, and the centre (3,) of that."""

    least: float
    most: float
    centre: Floats


def weighed(body: Body, load: Load | None, riders: tuple[float, float] = (0, 0)) -> Burden:
    """As declared, until it has been lifted."""
    least, most = np.add(body.mass, riders).tolist()
    if load is None:
        return Burden(least, most, body.centre)
    mass = float(np.clip(load.mass, least, most))
    mass = mass if abs(mass - load.mass) < WEIGHING_ERROR else load.mass
    return Burden(mass, max(mass, least), load.centre)


def burden(search: Search, now: State) -> Burden:
    """The subject's."""
    bodies = search.scene.objects
    known = weighed(
        bodies[now.subject], now.of_subject.load, np.sum([(0, 0), *(bodies[n].mass for n in now.riders)], axis=0)
    )
    least = max(known.least, search.heavier.get(now.subject, 0))
    return Burden(least, max(least, known.most), known.centre)


def capacity(search: Search, arms: Array) -> float:
    """The most that some arms (arms,) may lift together, kg: by their makers' word, and within the force guard."""
    guarded = BORNE_SHARE * guarded_force(search.task.settings) / -GRAVITY[2]
    pairs = zip(search.scene.robot.arms, search.scene.tools.each, strict=True)
    each = np.array([min(guarded, (arm.model.rated_load or np.inf) - tool.mass) for arm, tool in pairs])
    return float(each[arms].min() * arms.sum())


def levels(search: Search, name: str, arm: int) -> list[GripperCommand]:
    """The commands that a gripper may hold an object with. A force that the settings state is never passed."""
    settings, tool, body = search.task.settings, search.scene.tools.each[arm], search.scene.objects[name]
    stated = settings.pose_source(name.partition("/")[0]).squeeze_n, settings.cell.arms[arm].tool.force
    most = min(
        each or np.inf
        for each in (*stated, search.task.parameters.squeeze_n, body.stiffness and 0.005 * body.stiffness)
    )
    return [each for each in CLOSING if each == GripperCommand.CLOSE or tool.force_of(each) <= most]


def strongest(search: Search, name: str, arm: int) -> float:
    """The most force on each pad, N."""
    if not search.scene.tools.grip:
        return hardest_squeeze(search.scene.objects[name], search.task.settings, name)
    return search.scene.tools.each[arm].force_of(levels(search, name, arm)[-1])


def needed(
    search: Search, name: str, grasps: Grasps, mass: float, centre: Floats, ups: list[Floats], together: bool = False
) -> Floats:
    """(n,) the force on each pad at which friction just holds an object, whichever of the `ups` is up, N.

    Two grippers that hold it `together` share its weight, and the part of the torque that is along their line.
    """
    friction, centres = search.scene.objects[name].friction[0], np.tile(centre, (len(grasps.widths), 1))
    if together:
        line = grasps.centres[1] - grasps.centres[0]
        share = float(np.clip((centre - grasps.centres[0]) @ line / (line @ line), 0, 1))
        centres, mass = grasps.centres + centre - (grasps.centres[0] + share * line), mass * max(share, 1 - share)
    torsion = {} if search.scene.tools.grip else {"torsion": PALM_TORSION}
    return np.max([grasps.forces(mass, centres, friction, up, **torsion) for up in ups], axis=0)


def squeeze_for(
    search: Search, now: State, arms: Array, grasps: Grasps, ups: list[Floats]
) -> tuple[GripperCommand, ...]:
    """Each gripper's command, for the subject in the `grasps` of these `arms`. After a slip, it is the hardest."""
    commands, load = [GripperCommand.KEEP] * len(arms), burden(search, now)
    if search.scene.tools.grip:
        centres = load.centre + UNSURE * np.vstack([np.eye(3), -np.eye(3)])
        forces = MARGIN * np.max(
            [needed(search, now.subject, grasps, load.most, each, ups, arms.sum() > 1) for each in centres], axis=0
        )
        slipped = search.has_missed(now.subject)
        for arm, force in zip(np.flatnonzero(arms).tolist(), forces, strict=True):
            allowed, tool = levels(search, now.subject, arm), search.scene.tools.each[arm]
            commands[arm] = next(
                (each for each in allowed if tool.force_of(each) >= force and not slipped), allowed[-1]
            )
    return tuple(commands)


def too_heavy(search: Search, index: int, now: State, why: str) -> str:
    """The refusal, where `why` says what cannot bear the subject."""
    load = burden(search, now)
    about = "over " if now.subject in search.heavier or load.least < load.most else ""
    weight = f"the {now.subject} weighs {about}{load.least:.2f} kg"
    return f"{TOO_HEAVY}: in {search.listing.labels[index]}, {weight}, and {why}"

"""Watches the plant's true state for what ends an episode as a failure."""

from dataclasses import dataclass, field

import numpy as np

from prism_core import failures
from prism_core.pose import Pose
from prism_core.spline import TICK
from prism_planner.scene.objects import Body
from prism_planner.scene.truth import ObjectTruth, Truth
from prism_planner.world.model import rider_name
from prism_planner.world.plant import Plant

MAX_FORCE = 100.0  # N of contact at a wrist, whatever the settings allow
MAX_FALL = 0.01  # m, touching nothing
MAX_LANDING_SPEED = 0.3  # m/s; faster than this, an object has slid out of the tools
RIDER_GAP = 0.04  # m from a rider's centre to its object, beyond which it has come off
BEARING = 0.5  # the upward part of a contact's normal, above which one object rests on another
TABLE = 0  # the world body, which has the fixtures too


@dataclass
class _Followed:
    """What the judge keeps of one object. Bodies go by their numbers, and arms by those of their bases.

    Attributes:
        height, supported_at: Of its centre of mass, m: now, and when something last bore it.
        sinking: Its speed downward after the step before, m/s.
        arms, held_by: The arms that touch it, and those that do so with their tools.
        rests_on, bearers: The table and other objects, and the geoms of those that bear it.
        sole_holders: The arms that have held it alone since it last rested.
    """

    name: str
    body: Body
    dof: int
    height: float
    supported_at: float
    sinking: float = 0.0
    arms: set[int] = field(default_factory=set)
    held_by: set[int] = field(default_factory=set)
    rests_on: set[int] = field(default_factory=lambda: {TABLE})
    bearers: set[int] = field(default_factory=set)
    sole_holders: set[int] = field(default_factory=set)
    passed: bool = False
    rider_fell: bool = False


class Judge:
    """Follows every contact and every object. Call `check` after each step.

    Attributes:
        peak_force: The largest contact force at a wrist so far, N, whatever the verdict.
    """

    def __init__(self, plant: Plant) -> None:
        self._plant, model, scene = plant, plant.model, plant.scene
        sides = scene.robot.sides
        self._sides = {model.body(f"{side}_base_link").id: side for side in sides}
        self._tips = [model.site(f"{side}_tip").id for side in sides]
        tools = np.array([[model.body(f"{side}_tool").id] for side in sides])
        self._in_tool = ((np.arange(model.nbody) == tools) | (model.body_parentid == tools)).astype(float)
        # For each geom: the arm, object, obstacle or table that it is part of, and what a message calls it.
        owners, numbers = model.body_rootid.copy(), {model.body(name).id for name in scene.objects}
        for body in np.flatnonzero(np.isin(owners, [*numbers])):
            owners[body] = body if body in numbers else owners[model.body_parentid[body]]
        self._owners = owners[model.geom_bodyid].tolist()
        self._of_tool = self._in_tool.any(axis=0)[model.geom_bodyid].tolist()
        self._names = [
            (model.geom(geom) if body == TABLE else model.body(body)).name
            for geom, body in enumerate(model.geom_bodyid)
        ]
        self._objects = {
            model.body(name).id: _Followed(
                name, body, model.body(name).dofadr[0], *[plant.data.body(name).xipos[2]] * 2
            )
            for name, body in scene.objects.items()
        }
        self._loose = {number: each for number, each in self._objects.items() if not each.body.mounted}
        self._riders = {
            model.body(rider_name(scene, each.name)).id: each
            for each in self._objects.values()
            if scene.objects[each.name].rider
        }
        self._movable = self._sides.keys() | {number for number, each in self._objects.items() if not each.body.fixed}
        self.peak_force = 0.0

    @property
    def airborne(self) -> bool:
        """Whether an arm holds an object that rests on nothing."""
        return any(each.arms and not each.rests_on for each in self._loose.values())

    def check(self) -> str | None:
        """What has gone wrong in this step, if anything. Everything is measured even then."""
        collision = self._sort_contacts()
        force = float(np.sqrt(((self._in_tool @ self._plant.data.cfrc_ext[:, 3:]) ** 2).sum(axis=1).max()))
        self.peak_force = max(self.peak_force, force)
        crushed = f"{failures.FORCE}: {force:.0f} N of contact at a wrist" if force > MAX_FORCE else None
        dropped = self._follow_objects()
        return collision or crushed or dropped

    def truth(self, goal: Pose) -> Truth:
        """The true state after the last `check`, with the first object's `goal`."""
        return Truth(self._plant.angles, {each.name: self._truth_of(each) for each in self._objects.values()}, goal)

    def _truth_of(self, each: _Followed) -> ObjectTruth:
        data, scene = self._plant.data, self._plant.scene
        body, pose, rider_on = scene.objects[each.name], self._plant.pose(each.name), not each.rider_fell
        if body.rider:
            rider_on &= bool(body.distance(pose, data.body(rider_name(scene, each.name)).xpos[None])[0] < RIDER_GAP)
        return ObjectTruth(
            pose=pose,
            speed=float(np.linalg.norm(data.qvel[each.dof : each.dof + (0 if body.fixed else 1 if body.joint else 3)])),
            on_table=bool(each.rests_on) or body.mounted,
            held_by=frozenset(self._sides[arm] for arm in each.held_by),
            tools_clear=float(body.gap(pose, data.site_xpos[self._tips]).min()),
            passed=each.passed,
            rider_on=rider_on,
            rests_on=frozenset(name for geom in each.bearers for name in self._bearer_names(geom)),
            position=data.joint(body.joint.name).qpos[0] if body.joint else 0.0,
        )

    def _bearer_names(self, geom: int) -> list[str]:
        if owner := self._objects.get(self._owners[geom]):
            return [self._names[geom], owner.name]
        return [self._names[geom].removeprefix("fixture/").partition("/")[0]]

    def _sort_contacts(self) -> str | None:
        """Note what touches each object. Returns the first contact that is a collision."""
        contact, objects, collision = self._plant.data.contact, self._objects, None
        for each in objects.values():
            each.arms, each.held_by, each.rests_on, each.bearers = set(), set(), set(), set()
        closed = contact.dist <= 0
        # A normal points from the first geom to the second.
        normals = zip(map(tuple, contact.geom[closed].tolist()), contact.frame[closed, 2].tolist(), strict=True)
        for geoms, upward in dict(normals).items():
            first, second = self._owners[geoms[0]], self._owners[geoms[1]]
            if rider := self._riders.get(first) or self._riders.get(second):
                rider.rider_fell |= TABLE in (first, second)
            elif first in objects and second in objects:
                if abs(upward) > BEARING:
                    lower, upper = (first, second) if upward > 0 else (second, first)
                    objects[upper].rests_on.add(lower)
                    objects[upper].bearers.add(geoms[lower != first])
            elif not self._bears(*geoms) and not self._bears(*reversed(geoms)) and self._movable & {first, second}:
                collision = collision or "collision: {} touched {}".format(*(self._names[geom] for geom in geoms))
        return collision

    def _bears(self, geom: int, other: int) -> bool:
        """Whether `geom` is the table's or an arm's, and `other` an object's. If so, note it."""
        owner, each = self._owners[geom], self._objects.get(self._owners[other])
        if each is None or not (owner == TABLE or (owner in self._sides and not each.body.fixed)):
            return False
        (each.rests_on if owner == TABLE else each.arms).add(owner)
        if self._of_tool[geom]:
            each.held_by.add(owner)
        elif owner == TABLE:
            each.bearers.add(geom)
        return True

    def _follow_objects(self) -> str | None:
        data, dropped = self._plant.data, None
        sinking = {TABLE: 0.0} | {body: each.sinking for body, each in self._objects.items()}
        for body, each in self._loose.items():
            height = data.xipos[body, 2]
            each.sinking = (each.height - height) / TICK
            each.height = height
            if each.arms or each.rests_on:
                each.supported_at = height
            if each.rests_on:
                each.sole_holders.clear()
            elif len(each.arms) == 1:
                each.sole_holders |= each.arms
                each.passed |= len(each.sole_holders) > 1
            struck = any(sinking[body] - sinking[below] > MAX_LANDING_SPEED for below in each.rests_on)
            if struck or height < each.supported_at - MAX_FALL:
                dropped = dropped or f"{failures.DROPPED}: the {each.name} fell"
        return dropped

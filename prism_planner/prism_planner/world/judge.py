"""Watches the plant's true state for what ends an episode as a failure."""

import numpy as np

from prism_core.pose import Pose
from prism_core.robot.robot import SIDES
from prism_planner.tasks.task import Truth
from prism_planner.world.plant import Plant

MAX_FORCE = 100.0  # N of contact at a wrist, whatever the settings allow
MAX_FALL = 0.01  # m, touching nothing
MAX_LANDING_SPEED = 0.3  # m/s; faster than this, the payload has slid out of the tools


class Judge:
    """Call `check` after every step.

    Attributes:
        peak_force: The largest contact force at a wrist so far, N, whatever the verdict.
        airborne: Whether a tool holds the payload off the table.
    """

    def __init__(self, plant: Plant) -> None:
        self._plant, self._scene, model = plant, plant.scene, plant.model
        bodies = [model.body(body).name for body in model.geom_bodyid]
        self._owners = [
            "table" if name == "world" else name.split("_")[0] if name.startswith(SIDES) else name for name in bodies
        ]
        self._names = [model.geom(geom).name if name == "world" else name for geom, name in enumerate(bodies)]
        tools = [model.body(f"{side}_tool").id for side in SIDES]
        self._in_tool = np.array(
            [(np.arange(model.nbody) == tool) | (model.body_parentid == tool) for tool in tools], float
        )
        self._tips = [model.site(f"{side}_tip").id for side in SIDES]
        self._payload, self._joint = plant.data.body("payload"), plant.data.joint("payload")
        self._supported_at, self._sinking = self._payload.xpos[2], 0.0
        self._on_table, self._rider_fell, self._passed = True, False, False
        self._sole_holders: set[str] = set()
        self.peak_force, self.airborne = 0.0, False

    def check(self) -> str | None:
        """What has gone wrong in this step, if anything. Everything is measured even then."""
        data, touching, collision = self._plant.data, set(), None
        for first, second in {*map(tuple, data.contact.geom[data.contact.dist <= 0].tolist())}:
            pair = {self._owners[first], self._owners[second]}
            if "rider" in pair:
                self._rider_fell |= "table" in pair
            elif "payload" in pair and pair <= {"payload", "table", *SIDES}:
                touching |= pair - {"payload"}
            elif pair & {"payload", *SIDES}:
                names = (self._names[geom] for geom in (first, second))
                collision = collision or "collision: {} touched {}".format(*names)

        force = float(np.sqrt(((self._in_tool @ data.cfrc_ext[:, 3:]) ** 2).sum(axis=1).max()))
        self.peak_force = max(self.peak_force, force)
        crushed = f"force: {force:.0f} N of contact at a wrist" if force > MAX_FORCE else None
        dropped = self._follow_payload(touching)
        return collision or crushed or dropped

    def truth(self, goal: Pose) -> Truth:
        plant, payload = self._plant, self._plant.pose("payload")
        tips = plant.data.site_xpos[self._tips]
        rider_on = not self._rider_fell
        if self._scene.payload.rider:
            rider_on &= bool(self._scene.payload.distance(payload, plant.data.body("rider").xpos[None])[0] < 0.04)
        speed = float(np.linalg.norm(self._joint.qvel[:3]))
        clear = float(self._scene.payload.distance(payload, tips).min())
        return Truth(plant.angles, payload, goal, speed, self._on_table, clear, self._passed, rider_on)

    def _follow_payload(self, touching: set[str]) -> str | None:
        height, landing_speed = self._payload.xpos[2], self._sinking
        self._sinking, self._on_table = -self._joint.qvel[2], "table" in touching
        self.airborne = bool(touching) and not self._on_table
        if touching:
            self._supported_at = height
        if self._on_table:
            self._sole_holders.clear()
        elif len(touching) == 1:
            self._sole_holders |= touching
            self._passed |= len(self._sole_holders) == 2
        if height < self._supported_at - MAX_FALL or (self._on_table and landing_speed > MAX_LANDING_SPEED):
            return "dropped: the payload fell"
        return None

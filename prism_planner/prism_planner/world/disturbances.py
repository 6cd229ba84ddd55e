"""What a seed draws for the plant, and what `rough` conditions do to the sensors and the goal."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from prism_core.observation import ArmState, StampedPose
from prism_core.pose import Floats, Pose, rotate
from prism_core.robot.tools import PAD_STIFFNESS
from prism_core.spline import TICK
from prism_planner.scene.objects import Body
from prism_planner.scene.scene import Layout, Scene
from prism_planner.tasks.task import Task
from prism_planner.world.model import Physics
from prism_planner.world.plant import Plant

POSE_DELAY, POSE_LOSS = 0.04, 0.05  # s, and the share of poses that never come
POSITION_NOISE, ROTATION_NOISE = 0.002, 0.01  # standard deviations on each axis, m and rad
BASE_ERROR = 0.002  # m
COMMAND_DELAY = (0.01, 0.03)  # s
SIZE_ERROR = 0.03
FORCE_BIAS, FORCE_NOISE = 5.0, 1.0  # N on each axis
FORCE_DRIFT = 1 / 60  # N/s at the most
FORCE_BY_ORIENTATION = 10.0  # N at the most
GOAL_MOVE = 0.1  # m
GOAL_MOVE_DELAY = (0.5, 2.0)  # s in the air


def draw_physics(scene: Scene, rough: bool, rng: np.random.Generator) -> Physics:
    """One episode's hidden physics. New draws go last, so that a seed keeps its episode: further objects' do too."""

    def material(body: Body) -> tuple[float, float, Floats]:
        return rng.uniform(*body.mass), rng.uniform(*body.friction), rng.uniform(-1, 1, 3) * body.centre_of_mass_spread

    def scale() -> float:
        return 1 + rng.uniform(-1, 1) * SIZE_ERROR * rough

    bodies, arms = list(scene.objects.values()), len(scene.robot.arms)
    first = [material(body) for body in bodies[:1]]
    pad_stiffness = rng.uniform(*PAD_STIFFNESS)
    base_errors = rng.uniform(-1, 1, (arms, 3)) * BASE_ERROR * rough
    delays = tuple(round(delay / TICK) * rough for delay in rng.uniform(*COMMAND_DELAY, arms).tolist())
    objects = [*((*each, scale()) for each in first), *((*material(body), scale()) for body in bodies[1:])]
    mass, friction, centre_of_mass, scales = (np.array([each[column] for each in objects]) for column in range(4))
    return Physics(mass, friction, centre_of_mass, pad_stiffness, base_errors, delays, scales)


def moved_goal(task: Task, layout: Layout, rng: np.random.Generator) -> Pose:
    """The goal, moved by 0.1 m within its range. Where the range has no point that far, by as much as it allows."""
    region, goal = task.goal_region(layout.start), layout.goal
    centre, spread = (goal.position if task.parameters.goal else np.array(region.centre)), np.array(region.spread)
    corners = 2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1
    toward = centre + spread * np.vstack([rng.uniform(-1, 1, (200, 3)), corners]) - goal.position
    lengths = np.linalg.norm(toward, axis=1)
    for index in np.argsort(-np.minimum(lengths, GOAL_MOVE), kind="stable"):
        moved = goal.shifted(toward[index] * GOAL_MOVE / max(lengths[index], GOAL_MOVE))
        if task.can_hold(moved, layout.start):
            return moved
    return goal


def _turned_and_shrunk(arms: int, rng: np.random.Generator) -> Floats:
    """(arms, 3, 3) for each arm, any rotation times a factor from 0 to 1."""
    return Rotation.random(arms, rng).as_matrix() * rng.uniform(0, 1, (arms, 1, 1))


class Sensors:
    """Passes true readings on, or under rough conditions spoils them.

    Attributes:
        objects: The newest pose that has arrived of each tracked object and obstacle.
    """

    def __init__(self, plant: Plant, names: Sequence[str], rough: bool, rng: np.random.Generator) -> None:
        self._rough, self._rng, sides = rough, rng, plant.scene.robot.sides
        self._bias = rng.uniform(-FORCE_BIAS, FORCE_BIAS, (len(sides), 3))
        (apart,) = rng.spawn(1)  # which leaves a seed's noise as it is
        self._drift = FORCE_DRIFT * _turned_and_shrunk(len(sides), apart)[:, 0]
        self._by_orientation = FORCE_BY_ORIENTATION * _turned_and_shrunk(len(sides), apart)
        self._data, self._flanges = plant.data, [plant.model.site(f"{side}_tool0").id for side in sides]
        self._on_their_way: dict[str, deque[StampedPose]] = {name: deque() for name in names}
        self.objects: dict[str, StampedPose] = {}

    def arms(self, true: ArmState) -> ArmState:
        """The arms as their sensors give them: under rough conditions, with bias, drift and noise on the forces."""
        if not self._rough:
            return true
        # What varies with orientation follows the vertical as the tool sees it, as a wrong tool weight does.
        up, wrenches = self._data.site_xmat[self._flanges, 6:], true.wrenches.copy()
        offset = self._bias + self._drift * self._data.time + rotate(self._by_orientation, up)
        wrenches[:, :3] += offset + self._rng.normal(0, FORCE_NOISE, offset.shape)
        return replace(true, wrenches=wrenches)

    def see(self, time: float, name: str, true: Pose) -> None:
        """Take a pose now, and put in `objects` the newest that has arrived."""
        queue = self._on_their_way[name]
        if not self._rough:
            queue.append(StampedPose(time, true))
        elif self._rng.random() >= POSE_LOSS:
            twist = Rotation.from_rotvec(self._rng.normal(0, ROTATION_NOISE, 3)).as_matrix()
            queue.append(
                StampedPose(time, Pose(self._rng.normal(true.position, POSITION_NOISE), twist @ true.rotation))
            )
        while queue and queue[0].time <= time - POSE_DELAY * self._rough + 1e-9:
            self.objects[name] = queue.popleft()

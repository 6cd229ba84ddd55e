"""Shows that a problem can be solved, with none of the planner's search or distances: OMPL, and MuJoCo's contacts."""

import time
from itertools import pairwise, product

import mujoco
import numpy as np
from ompl import base, geometric, util

from prism_core.pose import Floats, Pose
from prism_core.robot.inverse import on_every_branch, solutions
from prism_planner.scene.poses import backed_off, downward, facing, pressing
from prism_planner.scene.scene import Layout
from prism_planner.scene.spec import arm_addresses
from prism_planner.tasks.task_base import TaskBase
from prism_planner.world.disturbances import draw_physics
from prism_planner.world.plant import Plant

ROOM = 0.015  # m from obstacles and fixtures
RESOLUTION = 0.05  # rad between the states that OMPL checks
MOST_CHECKS = 30_000
UPRIGHT = (0, -np.pi / 2, 0, -np.pi / 2, 0, 0)
TRIES = 150

util.noOutputHandler()


class Contacts:
    """The plant's own collisions, with obstacles and fixtures grown by `room`."""

    def __init__(self, task: TaskBase, layout: Layout, room: float = ROOM) -> None:
        self.task, self.layout, scene = task, layout, task.scene
        physics = draw_physics(scene, False, np.random.default_rng(0))
        plant = Plant(scene, layout.obstacles, physics, np.zeros(scene.robot.joints), layout.starts)
        self._model, self._data = model, _ = plant.model, plant.data
        self._joints = np.array(arm_addresses(model, scene.robot)[0])
        names = [model.body(root).name for root in model.body_rootid[model.geom_bodyid]]
        self._roots = np.array(names)
        self._of_arm = np.array([name.endswith("_base_link") for name in names])
        self._of_object = np.array([name in scene.objects for name in names])
        self._of_obstacle = np.array([name.startswith("obstacle/") for name in names])
        tools = [model.body(f"{side}_tool").id for side in scene.robot.sides]
        self._at_tip = np.isin(model.body_parentid[model.geom_bodyid], tools)
        self._fixed = (model.geom_bodyid == 0) & (model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE)
        model.geom_margin[self._of_obstacle | self._fixed] = room
        if "rider" in names:
            self._data.joint("rider").qpos[2] = 50

    def free(self, angles: Floats, held: Pose | None = None) -> bool:
        """With a `held` pose, the object is there, and pads and fingers may touch it."""
        data = self._data
        data.qpos[self._joints] = angles
        if self.layout.starts:
            pose, qpos = held or self.layout.start, data.joint("payload").qpos
            qpos[:3] = pose.position
            mujoco.mju_mat2Quat(qpos[3:], np.ascontiguousarray(pose.rotation).ravel())
        mujoco.mj_kinematics(self._model, data)
        mujoco.mj_collision(self._model, data)
        if not data.ncon or not self.layout.starts:
            return not data.ncon
        geoms = data.contact.geom
        of_object, of_arm = self._of_object[geoms].any(axis=1), self._of_arm[geoms].any(axis=1)
        resting = ~of_arm & ~self._of_obstacle[geoms].any(axis=1) & (data.contact.dist > -0.002)
        return bool((of_object & (resting | (self._at_tip[geoms].any(axis=1) & bool(held)))).all())

    def arm_is_free(self, angles: Floats, side: str) -> bool:
        """Whatever the other arm touches."""
        return self.free(angles) or not (self._roots[self._data.contact.geom] == f"{side}_base_link").any()

    def connect(self, start: Floats, goal: Floats, seed: int, held: Pose | None = None) -> float | None:
        """The seconds that OMPL's RRT-Connect takes, with no shortcuts. None if it finds no path."""
        within = self.task.limits.lower <= np.array([start, goal]), np.array([start, goal]) <= self.task.limits.upper
        if not (np.all(within) and self.free(start, held) and self.free(goal, held)):
            return None  # OMPL would wait for another goal
        util.RNG.setSeed(seed + 1)
        limits, count, checks = self.task.limits, len(start), [0]
        space, bounds = base.RealVectorStateSpace(count), base.RealVectorBounds(count)
        ends = space.allocState(), space.allocState()
        for joint in range(count):
            bounds.setLow(joint, limits.lower[joint])
            bounds.setHigh(joint, limits.upper[joint])
            ends[0][joint], ends[1][joint] = start[joint], goal[joint]
        space.setBounds(bounds)

        def valid(state: base.State) -> bool:
            checks[0] += 1
            return self.free(state[0:count], held)

        setup = geometric.SimpleSetup(space)
        setup.setStateValidityChecker(valid)
        setup.getSpaceInformation().setStateValidityCheckingResolution(RESOLUTION / space.getMaximumExtent())
        setup.setStartAndGoalStates(*ends)
        setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
        setup.setup()
        began = time.perf_counter()
        setup.solve(base.PlannerTerminationCondition(lambda: checks[0] > MOST_CHECKS))
        return time.perf_counter() - began if setup.haveExactSolutionPath() else None


def can_do(task: TaskBase, layout: Layout, rng: np.random.Generator) -> bool:
    """Whether a random search finds grasps, branches and a path for a built-in task, for arms that start upright."""
    contacts = Contacts(task, layout)
    find = _handover if task.name == "handover" else _carry
    upright = np.tile(UPRIGHT, 2)
    for _ in range(TRIES):
        if (stops := find(contacts, rng)) and contacts.connect(upright, stops[0], 0):
            away = Pose.at((0, 0, 50))  # the cube is as small as the fingers that hold it
            if all(contacts.connect(*ends, 0, away) for ends in pairwise(stops)):
                return True
    return False


def _carry(contacts: Contacts, rng: np.random.Generator) -> list[Floats]:
    """The angles beside the object, if each arm can follow it on one branch, by a path with two random corners."""
    task, (start, goal) = contacts.task, (contacts.layout.start, contacts.layout.goal)
    given, tools = task.parameters.payload, task.scene.tools
    if task.name == "ball":
        grasps = Pose.at(yaw=rng.uniform(-np.pi, np.pi)) @ pressing(tools, given.radius)
    elif task.name == "box":
        quarter = rng.integers(4)
        grasps = Pose.at(yaw=quarter * np.pi / 2) @ pressing(
            tools, given.size[quarter % 2] / 2, z=task.grasps.position[0, 2]
        )
    else:
        grasps = Pose.at(yaw=np.pi * rng.integers(2)) @ task.grasps
    corners = np.linspace(start.position, goal.position, 4)
    corners[1:3] += rng.choice([0, 1, 1]) * rng.uniform((-0.15, -0.15, 0), (0.15, 0.15, 0.4), (2, 3))
    positions = np.vstack([np.linspace(a, b, 20) for a, b in pairwise(corners)])
    yaws = np.linspace(*(np.arctan2(*each.rotation[1::-1, 0]) for each in (start, goal)), len(positions))
    poses = [start] * 5 + [*map(Pose.at, positions, yaws)]
    tips = [backed_off(pose @ grasps, 0.01 * max(0, 5 - number)) for number, pose in enumerate(poses)]
    flanges, ways = Pose(*map(np.array, zip(*tips, strict=True))) @ tools.tips.inverse(), []
    for index, arm in enumerate(task.scene.robot.arms):
        angles, exists = on_every_branch(arm, flanges.pick(index))
        angles = np.unwrap(angles, axis=0)
        smooth = (abs(np.diff(angles, axis=0)) < 0.25).all(axis=(0, 2)) & (abs(np.sin(angles[..., 2])) > 0.15).all(
            axis=0
        )
        ways.append(angles[:, exists.all(axis=0) & smooth & (abs(angles) < 2 * np.pi).all(axis=(0, 2))].swapaxes(0, 1))
    for way in map(np.hstack, product(*ways)):
        if contacts.free(way[0]) and all(map(contacts.free, way[::-1], poses[::-1])):
            return [way[0]]
    return []


def _handover(contacts: Contacts, rng: np.random.Generator) -> list[Floats]:
    """The angles in which the arms pick, meet and place. The arm that is nearer to the goal places."""
    scene, (start, goal) = contacts.task.scene, (contacts.layout.start, contacts.layout.goal)
    taker = np.linalg.norm(scene.bases.position - goal.position, axis=1).argmin()
    meeting = scene.centre @ Pose.at(rng.uniform((-0.3, -0.5, 0.2), (0.3, 0.5, 0.5)), rng.uniform(-1, 1))
    down = downward(0, z=0.002) @ Pose.at(yaw=rng.integers(4) * np.pi / 2)
    crossed = meeting @ facing(0.002) @ Pose.stack([Pose.at(), Pose.at(yaw=np.pi / 2)])
    stops = []
    for tips, arms, cube in (
        (start @ down, [1 - taker], start),
        (crossed, [0, 1], meeting),
        (goal @ down, [taker], goal),
    ):
        flanges = [backed_off(tips, back) @ scene.tools.tips.inverse() for back in (0.05, 0)]
        ways = [[np.array([UPRIGHT] * 2)]] * 2
        for arm in arms:
            before, there = (solutions(scene.robot.arms[arm], each.pick(arm)) for each in flanges)
            near = [np.array(pair) for pair in product(before, there) if abs(pair[0] - pair[1]).max() < 0.5]
            ways[arm] = [pair for pair in near if abs(np.sin(pair[:, 2])).min() > 0.15]
        clear = (way for way in map(np.hstack, product(*ways)) if all(contacts.free(each, cube) for each in way))
        if (way := next(clear, None)) is None:
            return []
        stops.append(way[0])
    return stops

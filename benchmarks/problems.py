"""Random jobs for the look-ahead. Those that should be solvable are drawn until `witness` has solved one."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import witness
from scipy.spatial.transform import Rotation

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.robot.inverse import nearest_turn, solutions, turn_within
from prism_core.settings import Settings
from prism_core.settings_file import load_settings
from prism_planner.scene.scene import Layout
from prism_planner.tasks.registry import load_task
from prism_planner.tasks.task_base import TaskBase

TASKS = ("ball", "tray", "handover", "box")
LAYOUTS = ("facing", "side by side", "right angles", "raised", "mixed")
MIXED = (("ur10e", "ur5e"), ("ur5e", "ur16e"), ("ur3e", "ur5e"))
REACH = {"ur3e": 0.62, "ur5e": 1, "ur10e": 1.35, "ur16e": 1.05}  # by which a base's distance from the work is scaled
SEVEN = {"file": str(Path(__file__).parents[1] / "examples" / "arms" / "seven.urdf"), "flange": "flange"}
ARMS = {
    "one arm, six joints": {"right": None},
    "two arms, six joints": {},
    "one arm, seven joints": {"left": {"model": SEVEN}, "right": None},
    "two arms, six and seven joints": {"right": {"model": SEVEN, "base": {"xyz": [0.8, 0, 0], "yaw_deg": 180}}},
}
STEPS = "generated.yaml"


class Problem(NamedTuple):
    """`ends` are the start and goal angles of a move."""

    kind: str
    task: str
    stated: dict[str, Any]
    ends: tuple[Floats, Floats] | None = None

    @property
    def settings(self) -> Settings:
        return load_settings(base=self.stated)

    def load(self) -> TaskBase:
        return load_task(self.task, self.settings)


def in_a_cell(seed: int, task: str) -> Problem:
    """The task's own ranges, with the arms elsewhere. The seed's first cell is the same for every task."""
    rng, kind = np.random.default_rng([seed, 11]), LAYOUTS[seed % len(LAYOUTS)]
    while True:
        stated = {"seed": seed, "cell": _cell(kind, rng)}
        for _ in range(3):
            try:
                loaded = load_task(task, load_settings(base=stated))
            except InputError:
                break
            drawn = np.random.default_rng([seed, 0])
            obstacles, start = loaded.obstacles(drawn), loaded.start_region(rng).draw(rng)
            goal = loaded.goal_region(start).draw(rng)
            ends = {"task": {"start": _placed(start), "goal": _placed(goal)}}
            if witness.can_do(loaded, Layout({"payload": start}, goal, obstacles), rng):
                return Problem(f"{kind}, {task}", task, stated | ends)


def from_a_start(seed: int, task: str) -> Problem:
    """The benchmark's cell, with every joint anywhere in its range."""
    rng, loaded = np.random.default_rng([seed, 12]), load_task(task, Settings())
    contacts = witness.Contacts(loaded, loaded.layout(seed))
    while True:
        start = _any_angles(contacts, rng)
        if start is not None and contacts.connect(
            start, _on_the_turn_of(start, np.tile(witness.UPRIGHT, 2), loaded), seed
        ):
            break
    return Problem(task, task, {"seed": seed, "task": {"start_joints": start.tolist()}})


def move(seed: int) -> Problem:
    """Among a shelf, a wall and clutter. Half of the tools start or end in the shelf, and most goals are poses."""
    rng, kind = np.random.default_rng([seed, 13]), list(ARMS)[seed % len(ARMS)]
    while True:
        stated, compartment = _among_things(seed, kind, rng)
        try:
            loaded = Problem(kind, STEPS, stated).load()
        except InputError:  # something stands on a base
            continue
        contacts = witness.Contacts(loaded, loaded.layout(seed))
        start, goal = (_any_angles(contacts, rng, compartment, share) for share in (0.25, 0.6))
        if (
            start is None
            or goal is None
            or not contacts.connect(start, goal := _on_the_turn_of(start, goal, loaded), seed)
        ):
            continue
        robot, tips, by_joints = loaded.scene.robot, loaded.scene.tips(goal), rng.random() < 0.25
        goals = {
            side: {"joints": angles.tolist()} if by_joints else _placed(tips.pick(arm))
            for arm, (side, angles) in enumerate(zip(robot.sides, robot.split(goal), strict=True))
        }
        job = {"task": {"start_joints": start.tolist()}, "steps": [{"move": goals, "file": STEPS}]}
        return Problem(kind, STEPS, stated | job, (start, goal))


def unsolvable(seed: int) -> Problem:
    """By construction: a goal that is too far, inside something, walled in, or behind a joint's limit."""
    rng = np.random.default_rng([seed, 14])
    kind = ("too far", "inside", "walled in", "past a limit", "task, too far", "task, walled in")[seed % 6]
    stated: dict[str, Any] = {"seed": seed}
    xyz = rng.uniform((-0.3, -0.35, 0.25), (0.1, 0.35, 0.4))
    if kind.startswith("task"):
        task = str(rng.choice(["ball", "tray", "box"]))
        if kind == "task, too far":  # the left wrist would be over 1 m from its base
            return Problem(
                kind, task, stated | {"task": {"goal": {"xyz": [rng.uniform(0.75, 0.9), rng.uniform(0.3, 0.5), 0.3]}}}
            )
        xyz = np.array([0, 0.4, 0.3]) + rng.uniform(-0.03, 0.03, 3)
        stated |= {
            "task": {
                "start": {"xyz": [0, -0.25, {"ball": 0.11, "tray": 0.005, "box": 0.06}[task]]},
                "goal": {"xyz": xyz.tolist()},
            }
        }
        return Problem(kind, task, stated | {"obstacles": _cage(xyz, 0.44)})
    if kind == "too far":
        direction = rng.normal(size=3)
        xyz = (-0.7, 0, 0.16) + rng.uniform(1.25, 1.5) * abs(direction) / np.linalg.norm(direction)
    elif kind == "past a limit":  # with the base within 0.2 rad, the tip stays within 0.65 m of the x axis
        xyz = np.array([rng.uniform(-0.8, -0.6), rng.choice([-1, 1]) * rng.uniform(0.7, 0.75), rng.uniform(0.2, 0.4)])
        stated["limits"] = {"position": [[-0.2, 0.2], *[[-6.28, 6.28]] * 5]}
    cage = _cage(xyz + (0, 0, 0.01 + rng.uniform(0.15, 0.2)) * np.array(kind == "inside"), rng.uniform(0.3, 0.4))
    if kind == "inside":
        xyz = np.array(cage[-2]["xyz"])
    stated["obstacles"] = cage if kind in ("inside", "walled in") else _cage(np.array([0, 3, 1]), 0.3)
    goal = _placed(Pose(xyz, Rotation.random(rng=rng).as_matrix())) if rng.random() < 0.7 else {"xyz": xyz.tolist()}
    return Problem(kind, STEPS, stated | {"steps": [{"move": {"left": goal}, "file": STEPS}]})


def _cell(kind: str, rng: np.random.Generator) -> dict[str, Any]:
    models = MIXED[rng.integers(len(MIXED))] if kind == "mixed" else ("ur5e", "ur5e")
    layout = kind if kind in LAYOUTS[:3] else rng.choice(LAYOUTS[:3])
    if layout == "facing":
        places = rng.uniform((0.55, -0.2), (0.85, 0.2), (2, 2)) * [(-1, 1), (1, 1)]
    elif layout == "side by side":
        places = rng.uniform((0.3, 0.4), (0.55, 0.6)) * np.array([(-1, 1), (1, 1)]) * (1, rng.choice([-1, 1]))
    else:
        places = rng.uniform(0.55, 0.75, (2, 1)) * [(-1, 0), (0, rng.choice([-1, 1]))] + rng.uniform(
            -0.08, 0.08, (2, 2)
        )
    cell: dict[str, Any] = {"fixtures": []}
    for side, model, place in zip(("left", "right"), models, places, strict=True):
        xy, z = (REACH[model] * place).tolist(), rng.uniform(0.05, 0.3) * (kind == "raised" or model == "ur3e")
        cell[side] = {"model": model, "base": {"xyz": [*xy, z], "yaw_deg": rng.uniform(-180, 180)}}
        if z:
            cell["fixtures"].append({"name": side, "shape": "box", "size": [0.16, 0.16, z], "xyz": [*xy, z / 2]})
    return cell


def _among_things(seed: int, kind: str, rng: np.random.Generator) -> tuple[dict[str, Any], tuple[Pose, Floats]]:
    """Also the shelf's compartment: its middle, with y inward, and its size."""
    size = width, depth, height = rng.uniform((0.6, 0.2, 0.22), (1.1, 0.35, 0.4))
    x = rng.uniform(-0.7, -0.2) if "one" in kind else rng.uniform(-0.15, 0.15)
    side = rng.choice([-1, 1])
    middle = Pose.at(
        (x, side * rng.uniform(0.5, 0.65), rng.uniform(0.3, 0.5)), np.pi * (side < 0) + rng.uniform(-0.3, 0.3)
    )
    boards = {
        "floor": ((0, 0, -height / 2), (width, depth, 0.02)),
        "roof": ((0, 0, height / 2), (width, depth, 0.02)),
        "back": ((0, depth / 2, 0), (width, 0.02, height)),
        "near_side": ((-width / 2, 0, 0), (0.02, depth, height)),
        "far_side": ((width / 2, 0, 0), (0.02, depth, height)),
    }
    fixtures = [
        {"name": name, "shape": "box", "size": each, **_placed(middle @ Pose.at(at))}
        for name, (at, each) in boards.items()
    ]
    tall = rng.uniform(0.3, 0.8)
    wall = Pose.at((*rng.uniform((-0.3, -0.4), (0.3, 0.4)), tall / 2), rng.uniform(-np.pi, np.pi))
    obstacles = [{"name": "wall", "shape": "box", "size": [rng.uniform(0.3, 0.7), 0.02, tall], **_placed(wall)}]
    for number in range(5):
        shape = (
            {"shape": "box", "size": rng.uniform(0.05, 0.25, 3).tolist()},
            {"shape": "sphere", "radius": rng.uniform(0.04, 0.1)},
            {"shape": "capsule", "radius": rng.uniform(0.015, 0.04), "length": rng.uniform(0.2, 0.6)},
        )[rng.integers(3)]
        at = Pose(
            rng.uniform((-1.1, -0.7, 0.05), (0.2 if "one" in kind else 1.1, 0.7, 0.9)),
            Rotation.random(rng=rng).as_matrix(),
        )
        obstacles.append({"name": f"clutter_{number}", **shape, **_placed(at)})
    stated = {"seed": seed, "cell": ARMS[kind] | {"fixtures": fixtures}, "obstacles": obstacles}
    return stated | {"steps": [{"home": {}, "file": STEPS}]}, (middle, size)


def _any_angles(
    contacts: witness.Contacts,
    rng: np.random.Generator,
    compartment: tuple[Pose, Floats] | None = None,
    share: float = 0,
) -> Floats | None:
    """That touch nothing. Each tool is in the `compartment` with the probability `share`."""
    scene, limits = contacts.task.scene, contacts.task.limits
    angles = rng.uniform(limits.lower, limits.upper)
    for arm, joints, tool in zip(scene.robot.arms, scene.robot.slices, scene.tools.each, strict=True):
        inside = rng.random() < share
        for _ in range(15 if inside else 200):
            drawn = rng.uniform(limits.lower, limits.upper)[None, joints]
            if inside:
                (middle, size), turns = compartment, rng.uniform((-np.pi, -1.9, -0.6), (np.pi, -1.3, 0.6))
                tip = middle @ Pose(size * rng.uniform(-0.35, 0.35, 3), Rotation.from_euler("zxz", turns).as_matrix())
                drawn = rng.permutation(solutions(arm, tip @ tool.tip.inverse(), starts=8))
            rows = np.tile(angles, (len(drawn), 1))
            rows[:, joints] = drawn
            if free := [row for row in rows if contacts.arm_is_free(row, arm.side)]:
                angles = free[0]
                break
        else:
            return None
    return angles if contacts.free(angles) else None


def _on_the_turn_of(start: Floats, angles: Floats, task: TaskBase) -> Floats:
    """A UR arm's shoulder cannot go round through the table, so its other turn is of no use."""
    lift = np.array([name.endswith("shoulder_lift_joint") for name in task.limits.joint_names])
    up = nearest_turn(np.full(len(start), -np.pi / 2), start)
    return np.where(lift, turn_within(angles, up, task.limits.lower, task.limits.upper), angles)


def _cage(centre: Floats, side: float) -> list[dict[str, Any]]:
    walls = [(axis, sign) for axis in np.eye(3) for sign in (-1, 1)]
    return [
        {
            "name": f"cage_{number}",
            "shape": "box",
            "size": (side - axis * (side - 0.02)).tolist(),
            "xyz": (centre + sign * axis * side / 2).tolist(),
        }
        for number, (axis, sign) in enumerate(walls)
    ]


def _placed(pose: Pose) -> dict[str, Any]:
    return {"xyz": pose.position.tolist(), "wxyz": pose.wxyz.tolist()}

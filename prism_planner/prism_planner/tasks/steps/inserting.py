"""`insert`: the way into a hole, and pressing a part home by feel."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np

from prism_core.compound import Compound
from prism_core.convex import frames_along
from prism_core.pose import Array, Floats, Pose
from prism_planner.guide.branches import Fault
from prism_planner.guide.rrt import Work
from prism_planner.guide.spots import things_around
from prism_planner.scene.state import State
from prism_planner.tasks import conditions as when
from prism_planner.tasks.moves import Poses
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.steps import pace
from prism_planner.tasks.steps.judges import frame_of
from prism_planner.tasks.steps.search import Search

AXES = np.vstack([np.eye(3), -np.eye(3)])
SQUARE = [
    r
    for r in (np.eye(3)[[*rows]] * signs for rows in permutations(range(3)) for signs in product((1, -1), repeat=3))
    if np.linalg.det(r) > 0
]
INTERFERENCE = 0.0004  # m by which a part may seem too large, as a mesh's facets make it
OUTSIDE, MOUTH = 0.003, 0.0012  # m before the mouth at which it lines up, and beyond it that it feels its way
SPEEDS = 0.0006, 0.0014, 0.015  # m/s: once it has met the rim, through the mouth and at the end, and between
BLOCKED, HARD, FORCE = 5.0, 10.0, 36.0  # N against it: at which it stops, at which it draws back, and the guard's
YIELD = 4e-6  # m that it draws back in a cycle, for each newton too many
ACCELERATION = 0.05  # m/s²
PITCH, WIDEST, SEARCH_SPEED = 0.0006, 0.004, 0.003  # of the spiral on which it seeks the hole: m, m and m/s
AVERAGING, NOISY = 1.5, 0.0005  # s for which poses are gathered, from a tracker that scatters by so many metres
HOME = 0.0025  # m from its pose, within which a part that meets resistance is home


def seats(search: Search, index: int, now: State) -> Work[tuple[Pose, Floats] | Fault]:
    """The poses (n,) at which the subject fits, and from each the straight way (n, 3) to just outside, m."""
    given, shape = search.listing.steps[index].given, search.scene.objects[now.subject].shape
    frame = frame_of(search.task, search.listing, given.into, now.poses)
    hole = next(each for each in things_around(search.scene, now) if each.name == search.listing.owner(given.into))
    rotations = [frame.rotation @ given.to.rotation]
    if not given.to.turned:  # square to the hole, or as it is if it is round
        rotations = [
            search.scene.objects[now.subject].level(now.pose.rotation),
            *(frame.rotation @ each for each in SQUARE),
        ]
        rotations.sort(key=lambda each: -round(each[2] @ now.pose.rotation[2], 1))
    poses, ways, position = list[Pose](), list[Floats](), frame.apply(np.array(given.to.xyz))
    for rotation in rotations:
        if poses and poses[0].rotation[2] @ rotation[2] < 0.9 and len(poses) > 1:
            break
        pose = Pose(position, rotation)
        yield
        if shape.overlap(pose, hole.shape, hole.pose) > 0.002:
            continue
        outward = sorted([*AXES @ frame.rotation.T, *AXES @ rotation.T], key=lambda each: -each[2])
        if (
            way := next(
                (w for each in outward if (w := _way_out(shape, pose, hole.shape, hole.pose, each)) is not None), None
            )
        ) is not None:
            poses, ways = [*poses, pose], [*ways, way]
    if not poses:
        return search.fault(
            index, f"the {now.subject} does not fit into the {given.into} at that pose, or no straight way leads there"
        )
    return Pose.stack(poses), np.array(ways)


def _way_out(shape: Compound, pose: Pose, hole: Compound, at: Pose, direction: Floats) -> Floats | None:
    """(3,) along a unit `direction`, if nothing of the hole is in that way."""
    points, (centre, _) = shape.sparse, shape.ball
    points = points + (centre - points).clip(-INTERFERENCE, INTERFERENCE)
    seen, along = (at.inverse() @ pose).apply(points), direction @ at.rotation
    if (hole.spans(seen, along)[1] > 0.002).any():
        return None
    rim, across = hole.sparse, np.eye(3) - np.outer(along, along)
    middle = seen.mean(axis=0)
    around = (
        np.linalg.norm((rim - middle) @ across, axis=1) < np.linalg.norm((seen - middle) @ across, axis=1).max() + 0.015
    )
    return direction * (max((rim[around] @ along).max(initial=-np.inf) - (seen @ along).min(), 0) + OUTSIDE)


def press_in(seat: Poses, arms: Array, way: Floats, touches: tuple[str, ...]) -> list[Phase]:
    """Line the subject up at `way` (3,) from its `seat`, and press it home."""

    def outside(now: State) -> Aim:
        return Aim(payload=seat(now).shifted(way))

    def lined_up(now: State, aim: Aim) -> bool:
        waited = now.time - now.entry.time > AVERAGING * (now.of_subject.noise > NOISY)
        return waited and when.payload_within(0.0007, 0.01, speed=0.006)(now, aim)

    press = _Press(seat, int(arms.argmax()), way)
    align = Phase(
        "align",
        pace.PRECISE,
        outside,
        lined_up,
        0.1,
        when.not_held,
        when.after(8),
        touches=touches,
        lookahead=0.04,
        foreseen=lambda now: [outside(now)],
    )
    home = Phase(
        "press",
        pace.TERMS,
        press.aim,
        press.home,
        0.1,
        when.not_held,
        press.stuck,
        touches=touches,
        force_n=FORCE,
        foreseen=lambda now: [Aim(payload=seat(now))],
        recovery=lambda missed: [replace(align, about=missed.subject, label="the way back out")],
    )
    return [align, home]


class _Press:
    """Goes in slowly. On the rim it keeps a light touch and spirals out. Inside, it gives way to the walls."""

    def __init__(self, seat: Poses, arm: int, way: Floats) -> None:
        self._seat, self._pace, self._length = (
            seat,
            pace.Pace(arm, ACCELERATION, smooth=False),
            float(np.linalg.norm(way)),
        )
        self._inward, self._across, self._turned = -way / self._length, frames_along(way / self._length)[:, :2], 0.0

    def aim(self, now: State) -> Aim:
        own, seconds = self._pace, self._pace.begin(now)
        self._turned *= now.time > now.entry.time
        force = (now.forces - now.entry.forces)[own.arm]
        against = -force @ self._inward
        if own.gone > OUTSIDE + MOUTH:
            own.give_way(now, force, self._inward, seconds)
        elif against > BLOCKED * 0.7:
            self._turned += seconds * SEARCH_SPEED / (self._radius + PITCH / 2)
        if seconds and (excess := against - HARD * (1 + (own.gone > OUTSIDE + MOUTH))) > 0:
            own.draw_back(excess * YIELD)
        aside = self._across @ (self._radius * np.array([np.cos(self._turned), np.sin(self._turned)]))
        start = (self._seat(now.entry) @ now.entry.in_hand.pick(own.arm).inverse()).shifted(
            aside - self._length * self._inward
        )

        def speed(gone: float) -> float:
            inside = gone > OUTSIDE + MOUTH
            most = min(SPEEDS[2], SPEEDS[1] + 2 * max(0, self._length - MOUTH - gone))
            most = most if inside else SPEEDS[not self._turned] + 3 * max(0, OUTSIDE - MOUTH - gone)
            return most * (against < BLOCKED * (1 + 2 * inside))

        return own.aim(
            now,
            seconds,
            lambda gone: start.repeated(len(gone)).shifted(gone[:, None] * self._inward),
            self._length,
            speed,
        )

    def home(self, now: State, aim: Aim) -> bool:
        left = self._length - self._pace.gone
        against = -(now.forces - now.entry.forces)[self._pace.arm] @ self._inward
        return bool(left < 1e-4 or (left < HOME and against > BLOCKED)) and bool(
            np.linalg.norm(now.carried_velocity) < 0.004
        )

    def stuck(self, now: State, aim: Aim) -> bool:
        return self._radius > WIDEST or now.time - now.entry.time > 25 + 3 * self._length / SPEEDS[2]

    @property
    def _radius(self) -> float:
        return PITCH * self._turned / (2 * np.pi)

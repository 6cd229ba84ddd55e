"""One gripper picks a cube up and passes it in the air to the other, which sets it down.

The cube starts by one arm, and its goal is by the other. The grippers meet tip to tip, rolled a quarter turn apart,
each on its own half of the cube. It is done when the cube rests within 2 cm of the goal, and the tools are clear.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from prism_core.errors import InputError
from prism_core.pose import Array, Pose
from prism_core.robot.tools import HAND_E
from prism_core.settings.shapes import Obstacle
from prism_planner.costs import terms
from prism_planner.guide.posture import regularity
from prism_planner.guide.route import turned
from prism_planner.scene.objects import Body, box, sphere
from prism_planner.scene.poses import backed_off, downward, face_toward, facing, flat, pointing, rolls, swing
from prism_planner.scene.scene import Layout
from prism_planner.scene.state import Choice, State
from prism_planner.scene.truth import Truth
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves, paper
from prism_planner.tasks.parameters import Mass, Material, Parameters, Seconds, Size
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.task import Region, Task

SMALLEST = 0.02  # m; under this, the fingers reach the table before the cube
SHORT_OF_CENTRE = 0.002  # m; each gripper takes its own half of the cube
MEETING_HEIGHT, WAITING = 0.28, 0.06  # m
SHORT_RETREAT, CLEAR = 0.045, 0.102  # m
LIFT, HEAD_START = 0.1, 0.3  # m, and a share of the turn that follows

# Where else the grippers may meet: m along and across the line between the bases and up, and rad of yaw.
PLACES = np.array(list(product((0, -0.2, 0.2), (0, -0.2, 0.2, -0.4, 0.4), (0, 0.15), (0, -0.6, 0.6))))
MOST_PLACES = 16


class Option(NamedTuple):
    """What a handover leaves open.

    Attributes:
        place: The row of `PLACES` to meet at.
        turn: Of the giver from its usual grasp, rad.
        cramped: Whether the taker lacks the room to back away straight, and goes home instead.
    """

    place: int = 0
    turn: float = 0.0
    cramped: bool = False


class CubePayload(Material):
    """Its `payload`: m and kg."""

    size: Size = (0.03, 0.03, 0.03)
    mass: Mass = (0.02, 0.1)


class HandoverParameters(Parameters):
    """The `task` section of the settings."""

    payload: CubePayload = CubePayload()
    time_limit_s: Seconds = 60.0


class Handover(Task):
    """Pick, present, take, give, then set down."""

    name, tool, parameter_type = "handover", HAND_E, HandoverParameters
    carry_terms, carriers, arms = terms.brisk(terms.MOVE_TOOLS), 1, 2

    @override
    def payload(self) -> Body:
        given = self.parameters.payload
        return Body((box("cube", given.size),), thickness=given.size[0], **given.material)

    @override
    def check(self) -> None:
        size = self.parameters.payload.size
        if len(set(size)) > 1 or size[0] < SMALLEST:
            raise InputError(f"task.payload.size: expected a cube of {SMALLEST} m or more, received {list(size)}")

    @override
    def layout(self, seed: int) -> Layout:
        layout = super().layout(seed)
        self._places(0), self._places(1)  # so that no planning cycle waits for them
        if not self.reaches(Pose.at(layout.start.position) @ self.grasps)[~self._nearer_arm(layout.goal)].all():
            raise InputError("task.start: the arm that is further from the goal picks the cube up, and cannot reach it")
        return layout

    @override
    def start_region(self, rng: np.random.Generator) -> Region:
        side, goal = rng.choice([-1, 1]), self.parameters.goal
        side = (1 if goal.xyz[0] < 0 else -1) if goal else side
        return Region((side * 0.3, 0.2, self.parameters.payload.size[2] / 2), (0.1, 0.1, 0), yaw=(-np.pi, np.pi))

    @override
    def goal_region(self, start: Pose) -> Region:
        return Region(
            (0.3 if start.position[0] < 0 else -0.3, -0.3, self.parameters.payload.size[2] / 2), (0.1, 0.1, 0)
        )

    @override
    def obstacles(self, rng: np.random.Generator) -> Sequence[Obstacle]:
        spheres = (0.05, (0, 0.25, 0.45)), (0.05, (0, -0.2, 0.55)), (0.08, (0.05, 0, 0.68))
        return [sphere(f"sphere_{number}", *each) for number, each in enumerate(spheres, 1)]

    @property
    @override
    def home_tools(self) -> Pose:
        return self._between_arms @ downward(0.27, z=0.23)

    @cached_property
    @override
    def grasps(self) -> Pose:
        return downward(0, z=SHORT_OF_CENTRE)

    @override
    def can_hold(self, payload: Pose, start: Pose) -> bool:
        reached = self.reaches(Pose.at(payload.position) @ self.grasps)
        return bool((reached if payload is start else reached[self._nearer_arm(payload)]).any())

    @override
    def check_goal(self, goal: Pose, start: Pose) -> None:
        super().check_goal(goal, start)
        self.check_on_table("goal", Pose.at(goal.position))

    @override
    def phases(self) -> Sequence[Phase]:
        giver, taker, costs = self._giver, self._taker, self.carry_terms
        lift = moves.carry("lift", self._lifted, costs, when.above(0.005))
        present = moves.present(self._presented, self._waiting, costs)
        return [
            *moves.take_with_grippers(self._picking, giver),
            replace(lift, aim=lambda now: lift.aim(now)._replace(tools=self._waiting(now)), guided=False),
            *moves.hand_over(present, self._taking, self._presented, giver, taker, self._parting),
            *moves.set_down(self._placed, costs, self.tool, self._only_taker_holds, self._home, self._retreat),
            Phase("clear", terms.REACH, self._clearing, self._cleared, guided=True),
        ]

    @override
    def choices(self, now: State) -> list[Choice]:
        places = self._places(int(self._taker(now).argmax()))
        usual, cramped = ([Option(place, cramped=each) for place in places] for each in (False, True))
        turned = [] if now.holding.any() else [Option(place, np.pi / 2) for place in places[:4]]
        return [Choice(option=each) for each in (usual[0], cramped[0], *usual[1:], *cramped[1:8], *turned)]

    @override
    def paper_phases(self) -> Sequence[Phase]:
        return paper.handover(self.phases())

    @override
    def succeeded(self, truth: Truth) -> bool:
        at_rest = truth.on_table and truth.speed < 0.01
        return truth.passed and at_rest and truth.payload.distance(truth.goal) <= 0.02 and truth.tools_clear >= 0.1

    @cached_property
    def _between_arms(self) -> Pose:
        """On the table midway between the bases, or on a fixture that stands there."""
        centre = self.scene.centre
        floor = self.scene.fixtures.floor_under(centre.shifted((0, 0, MEETING_HEIGHT)).position)
        return centre.shifted((0, 0, float(floor)))

    def _nearer_arm(self, pose: Pose) -> Array:
        return np.arange(2) == np.linalg.norm(self.scene.bases.position - pose.position, axis=1).argmin()

    def _taker(self, now: State) -> Array:
        return self._nearer_arm(now.first_goal)

    def _giver(self, now: State) -> Array:
        return ~self._taker(now)

    def _only_taker_holds(self, now: State, aim: Aim) -> bool:
        return bool((now.holding == self._taker(now)).all())

    def _home(self, now: State) -> Pose:
        return self.scene.tips(now.home)

    def _meeting(self, now: State) -> Pose:
        """(2,) tip to tip, the taker rolled a quarter turn from the giver."""
        return self._meetings(int(self._taker(now).argmax()), tuple(now.home), _option(now).place)

    @cache  # noqa: B019 (a task lasts as long as its process)
    def _places(self, taker: int) -> list[int]:
        """Those within reach, the nearest to the usual one first, unless an arm is nearly singular there."""
        tips = [backed_off(self._facing_at(taker, place), WAITING / 2) for place in range(len(PLACES))]
        stacked = Pose(*map(np.array, zip(*tips, strict=True)))
        regular = regularity(self.scene, self.limits, stacked, self.reference_angles).min(axis=1)
        order = np.argsort(abs(PLACES) @ (1, 0.7, 1, 0.3) + 4 * np.maximum(0, 0.25 - regular), kind="stable")
        return order[regular[order] >= 0][:MOST_PLACES].tolist() or [0]

    def _facing_at(self, taker: int, place: int) -> Pose:
        *shift, yaw = PLACES[place]
        roll = Pose.stack([Pose.at(yaw=np.pi / 2 * (arm == taker)) for arm in range(2)])
        return self._between_arms @ Pose.at(shift, yaw) @ facing(SHORT_OF_CENTRE, z=MEETING_HEIGHT) @ roll

    @cache  # noqa: B019
    def _meetings(self, taker: int, home: tuple[float, ...], place: int) -> Pose:
        """Fingers are symmetric, so each tool takes the other half turn where its wrist's limits demand that."""
        usual = self._facing_at(taker, place)
        fits = self.reaches(usual, np.array(home)) | ~self.reaches(usual @ Pose.at(yaw=np.pi), np.array(home))
        return Pose.stack([rolls(usual.pick(arm))[0 if fits[arm] else 2] for arm in range(2)])

    def _waiting(self, now: State) -> Pose:
        return backed_off(self._meeting(now), WAITING)

    def _grasp(self, now: State, tool: Pose) -> Pose:
        """On the cube's face that `tool` points at, with the roll nearest to the tool's."""
        axis = face_toward(now.payload.rotation, tool.rotation[:, 2])
        across = face_toward(now.payload.rotation, tool.rotation[:, 1] - axis * (axis @ tool.rotation[:, 1]))
        return backed_off(pointing(now.payload.position, axis, across), SHORT_OF_CENTRE)

    def _picking(self, now: State) -> Pose:
        """The giver takes the roll that it comes to by turning about its base, which spares its wrist."""
        giver, waiting = self._giver(now).argmax(), self._waiting(now)
        home, base = self._home(now).pick(giver), self.scene.bases.position[giver]
        first, last = (np.arctan2(*(each.position - base)[1::-1]) for each in (home, now.payload))
        grasp = self._grasp(now, Pose.at(yaw=last - first + _option(now).turn) @ home)
        return Pose.stack([grasp if arm == giver else waiting.pick(arm) for arm in range(2)])

    def _presented(self, now: State) -> Pose:
        return (self._meeting(now) @ now.in_hand).pick(self._giver(now).argmax())

    def _lifted(self, now: State) -> Pose:
        return _turning(now.entry.payload.shifted((0, 0, LIFT)), self._presented(now))

    def _taking(self, now: State) -> Pose:
        return Pose.stack([self._grasp(now, self._meeting(now).pick(arm)) for arm in range(2)])

    def _parting(self, now: State) -> Aim:
        return Aim(backed_off(now.entry.tools, 2 * WAITING), _turning(now.entry.payload, self._placed(now)))

    def _retreat(self, now: State) -> float:
        return SHORT_RETREAT if _option(now).cramped else moves.RETREAT

    def _clearing(self, now: State) -> Aim:
        return Aim(self._home(now) if _option(now).cramped else None)

    def _cleared(self, now: State, aim: Aim) -> bool:
        return bool(self.scene.objects[now.subject].distance(now.pose, now.tools.position).min() > CLEAR)

    def _placed(self, now: State) -> Pose:
        """At the goal, on the face that is down once the taker points down."""
        arm = self._taker(now).argmax()
        meeting = self._meeting(now).rotation[arm]
        return Pose(now.goal.position, flat(swing(meeting[:, 2], (0, 0, -1)) @ meeting @ now.in_hand.rotation[arm]))


def _option(now: State) -> Option:
    return now.choice.option or Option()


def _turning(pose: Pose, toward: Pose) -> Pose:
    """A wrist that has just kept its tool level is moving the wrong way for the turn, and takes a second to reverse."""
    return Pose(pose.position, turned(pose, toward, np.array([HEAD_START]))[0])

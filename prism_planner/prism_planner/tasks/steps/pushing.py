"""`push`: one stroke at a time, each chosen by physics from where the last has left the object."""

from dataclasses import replace

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.tools import GRAVITY, GripperCommand, GripperStatus
from prism_planner.costs import terms
from prism_planner.guide import spots
from prism_planner.guide.fit import Fits
from prism_planner.guide.lookahead import LAST_RESORTS
from prism_planner.guide.rrt import Work
from prism_planner.guide.strokes import LONG, SAMPLE, Pusher, Stroke, most_tilt, planar, turn_between
from prism_planner.scene.poses import backed_off, where
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import Choice, State
from prism_planner.tasks import conditions as when
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.steps import pace
from prism_planner.tasks.steps.holds import HALF_TURN
from prism_planner.tasks.steps.judges import ROCKING
from prism_planner.tasks.steps.search import Search, Ways

THERE, NEAR_ENOUGH = (0.013, 0.065), (0.017, 0.085)  # m and rad: that a stroke aims for, and that end the step
SHARES = 1, 0.7, 0.4  # of a stroke's best length, for where an arm cannot follow all of it
POSES = 5  # of a stroke, that are fitted to an arm
RUN_IN, DRAW_BACK = 0.06, 0.02  # m along the tool, and away from the object
SPEED, FIRST_TOUCH = 0.07, 0.025  # m/s
ASTRAY = 0.025, 0.25  # m and rad off its track, at which a stroke ends early
ROCKS, TILT_NOISE = 0.7, 8.0  # and so does this share of the most tilt, with more rad for each metre of a pose's noise
SECONDS = 40  # that a metre which is left to push is worth
BRUSHING, STRAINED = 55.0, 35.0  # N: the most as the tool draws back, and at which any stroke slows
LEAST_GAIN = 0.012  # m
LIGHT = 0.3  # kg
FINALISTS, OFFERED = 10, 8


def ways(search: Search, index: int, now: State) -> Ways:
    """The next stroke."""
    scene, given, name = search.scene, search.listing.steps[index].given, now.subject
    body, named = scene.objects[name], search.listing.arms(given)
    rotation = search.listing.resting_rotation(name, given.to)
    turned = given.to.turned and not body.is_round
    if now.holding.any() or not (arms := ~now.busy & (True if named is None else named)).any():
        yield search.fault(index, f"no arm is free to push the {name}: place the {' and the '.join(now.held)} first")
        return
    if (turned and rotation[2] @ now.pose.rotation[2] < np.cos(ROCKING)) or abs(
        np.subtract(given.to.xyz, now.pose.position[: len(given.to.xyz)])[2:]
    ).sum() > 0.02:
        yield search.fault(
            index, f"a push leaves the {name} at its height and on its face: use `place`, or give x, y and a yaw"
        )
        return
    goal = np.r_[given.to.xyz[:2], turn_between(now.pose.rotation, rotation) if turned else np.nan]

    yield from _strokes(search, index, now, arms, goal, FINALISTS)
    yield LAST_RESORTS
    yield from _strokes(search, index, now, arms, goal, 6 * FINALISTS)


def _strokes(search: Search, index: int, now: State, arms: Array, goal: Floats, count: int) -> Ways:
    """Of about so many of the best, those that one of the `arms` can make."""
    scene, name, body = search.scene, now.subject, search.scene.objects[now.subject]
    options, strokes = [], dict[str, list[Stroke]]()
    for arm in np.flatnonzero(arms).tolist():
        tool = scene.tools.each[arm]
        if (key := ("pusher", name, tool.type)) not in search.kept:
            search.kept[key] = Pusher(body, scene.robot.arms[arm], tool, scene.tools.grip)
        if tool.type not in strokes:
            strokes[tool.type] = yield from search.kept[key].strokes(now.pose, goal, THERE, count)
        tried = {
            (n, max(1, int(share * (1 + each.costs[1:].argmin()))))
            for n, each in enumerate(strokes[tool.type])
            for share in SHARES
        }
        gaining = [
            (strokes[tool.type][n], end)
            for n, end in sorted(tried)
            if np.diff(strokes[tool.type][n].costs[[0, end]]) < -LEAST_GAIN
        ]
        # A round object turns only as it goes somewhere, so it may have to leave its place first.
        gaining = gaining or [
            (each, LONG + int(each.costs[LONG:].argmin())) for each in strokes[tool.type] if len(each.costs) > LONG
        ]
        if not gaining:
            yield search.fault(index, f"no push moves the {name} nearer to there without tipping it over", -0.9)
            continue
        gaining = [(_nearer_roll(stroke, now.tools.pick(arm)), end) for stroke, end in gaining]
        fits = yield from _fitted(search, now, int(arm), gaining)
        if not np.isfinite(fits.best).any():
            place = np.round(now.pose.position[:2], 2).tolist()
            yield search.hindered(index, f"the {name} cannot be pushed on from {place}", fits, -0.5)
        each = (fits.costs + 0.5 * search.fit.travel(now, fits.angles[:, :, 0]))[..., arm]
        for row in np.flatnonzero(np.isfinite(fits.best)):
            stroke, end = gaining[row]
            options.append(
                (
                    SECONDS * stroke.costs[end] + each[row].min(),
                    int(arm),
                    stroke,
                    end,
                    fits.angles[row, each[row].argmin()],
                )
            )

    things = spots.things_around(scene, now)
    for cost, arm, stroke, end, angles in sorted(options, key=lambda each: each[0])[:OFFERED]:
        own, track = np.arange(len(arms)) == arm, _track(now.pose, stroke, np.linspace(0, end, len(angles)).astype(int))
        if (now.of_subject.over or scene.cell.tables) and spots.topples(scene, name, track.pick(-1), things):
            yield search.fault(index, f"the {name} would fall off the {now.of_subject.over or 'table'}", -0.1)
            continue
        idle = (yield from search.parked(now, own, angles.copy(), track)) or now.tools
        # What is heavy strikes the tool harder as it sticks and slips, and what is tall topples sooner.
        most = SPEED * np.clip(min(LIGHT / np.mean(body.mass), most_tilt(body, now.pose) / 0.15), 0.35, 1)
        speeds = pace.top_speeds(angles[2:-1], SAMPLE * end, search.task.limits).clip(max=most)
        phases = _phases(scene, now, arm, stroke, end, idle, speeds)
        yield Choice(phases=search.of_step(index, phases), then=index, cost=cost)


def _nearer_roll(stroke: Stroke, tool: Pose) -> Stroke:
    flipped = stroke.tips([0]).rotation[0, :, 1] @ tool.rotation[:, 1] < 0
    return stroke._replace(tip=stroke.tip @ HALF_TURN) if flipped else stroke


def _track(start: Pose, stroke: Stroke, rows: Array) -> Pose:
    """(n,) the object's poses at some of a stroke's samples."""
    return planar(stroke.track[rows]) @ Pose(start.position * (0, 0, 1), start.rotation)


def _fitted(search: Search, now: State, arm: int, strokes: list[tuple[Stroke, int]]) -> Work[Fits]:
    tips, subject = [], []
    for stroke, end in strokes:
        rows = np.r_[0, 0, np.linspace(0, end, POSES).astype(int), end]
        way = stroke.tips(np.r_[-stroke.lead, -stroke.lead, SAMPLE * np.linspace(0, end, POSES), SAMPLE * end])
        tips.append(
            Pose.along(
                [backed_off(way, RUN_IN * np.isin(np.arange(len(rows)), (0, len(rows) - 1)))] * len(now.busy), -1
            )
        )
        subject.append(_track(now.pose, stroke, rows))
    own = np.arange(len(now.busy)) == arm
    sliding = replace(now, objects={**now.objects, now.subject: now.of_subject._replace(held_by=own)})
    return (yield from search.fit(sliding, own, Pose.along(tips), Pose.along(subject), carried=True))


def _phases(
    scene: Scene, planned: State, arm: int, stroke: Stroke, end: int, idle: Pose, speeds: Floats
) -> list[Phase]:
    body, grips = scene.objects[planned.subject], scene.tools.grip
    tilt = most_tilt(body, planned.pose)
    own, length, timing = (
        np.arange(len(planned.busy)) == arm,
        SAMPLE * end,
        pace.Pace(arm, 1.5 * min(SPEED, speeds.min())),
    )
    command, status = (
        (GripperCommand.CLOSE, GripperStatus.EMPTY) if stroke.shut else (GripperCommand.OPEN, GripperStatus.OPEN)
    )

    def tools(along: float) -> Pose:
        return where(own, stroke.tips([along]), idle)

    def behind(now: State) -> Aim:
        aim = Aim(
            tools(-stroke.lead),
            None,
            tuple(command if each and grips else GripperCommand.KEEP for each in own),
            run_in=RUN_IN * own,
        )
        return aim if not grips or now.grippers[arm].status == status else aim.before_run_in()

    def ready(now: State, aim: Aim) -> bool:
        return bool(np.any(aim.run_in)) and when.tools_within(0.004, 0.04, 0.05)(now, aim)

    strained, strain = False, min(STRAINED, 5 - 3 * GRAVITY[2] * np.mean(body.mass))

    def pushing(now: State) -> Aim:
        nonlocal strained
        # Its peaks fall between the readings, so one high one slows the rest of the stroke.
        strained = now.time > now.entry.time and (strained or bool(np.linalg.norm(now.forces[arm]) > strain))

        def speed(gone: float) -> float:
            most = speeds[min(int(max(gone - stroke.lead, 0) / length * len(speeds)), len(speeds) - 1)]
            return min(most / (1 + strained), FIRST_TOUCH if -0.012 < gone - stroke.lead < 0.006 else SPEED)

        return timing.aim(
            now, timing.begin(now), lambda gone: stroke.tips(gone - stroke.lead), stroke.lead + length, speed
        )._replace(pusher=arm)

    def over(now: State, aim: Aim) -> bool:
        expected = _track(planned.pose, stroke, np.clip([round((timing.gone - stroke.lead) / SAMPLE)], 0, end)).pick(0)
        astray = now.pose.distance(expected) > ASTRAY[0] or now.pose.angle(expected) > ASTRAY[1]
        rocking = ROCKS * tilt + TILT_NOISE * now.of_subject.noise
        tipping = now.pose.rotation[2] @ planned.pose.rotation[2] < np.cos(rocking)
        return astray or tipping or timing.gone > stroke.lead + length - 0.002

    def foreseen(now: State) -> list[Aim]:
        rows = np.linspace(0, end, 2 + int(abs(stroke.twist[2]) * length / 0.3)).astype(int)
        return [
            Aim(tools(SAMPLE * row), _track(planned.pose, stroke, np.array([row])).pick(0), pushed=True) for row in rows
        ]

    def away(now: State) -> Aim:
        """Back, and sideways too from an object that has slid off to one side."""
        heading = np.cross(now.entry.tools.rotation[arm, :, 1], (0, 0, 1))
        toward = (now.entry.pose.apply(body.centre) - now.entry.tools.position[arm]) * (1, 1, 0)
        way = heading * np.sign(heading @ toward) + toward / np.linalg.norm(toward)
        back = -DRAW_BACK * way / np.linalg.norm(way)
        return Aim(backed_off(now.entry.tools, RUN_IN * own).shifted(np.outer(own, back)))

    def displaced(now: State, aim: Aim) -> bool:
        return now.pose.distance(planned.pose) > 0.015 or now.pose.angle(planned.pose) > 0.15

    costs = terms.brisk((*terms.MOVE_TOOLS, terms.HANDS_OFF, terms.FUNNEL))
    reach = Phase(
        "reach",
        costs,
        behind,
        ready,
        missed=displaced,
        guided=True,
        foreseen=lambda now: [Aim(tools(-stroke.lead), run_in=RUN_IN * own)],
    )
    push = Phase(
        "push",
        pace.TERMS,
        pushing,
        over,
        missed=when.after(10 + 3 * length / speeds.min()),
        foreseen=foreseen,
    )
    return [reach, push, Phase("retreat", terms.MOVE_TOOLS, away, when.tools_within(0.015, 0.1), force_n=BRUSHING)]

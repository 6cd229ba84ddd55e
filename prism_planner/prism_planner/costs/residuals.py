"""The residuals that tasks share. Each maps rollouts to vectors (samples, steps, ..., n) that should be zero."""

import jax.numpy as jnp
import numpy as np

from prism_core.pose import Array, Pose, rotate, rotation_error
from prism_core.robot import nesting
from prism_core.robot.tools import PAD_STIFFNESS
from prism_planner.collision.clearance import Clearances
from prism_planner.costs.objective import Targets, by_joint
from prism_planner.rollout.simulator import COST_TIMES, Rollouts
from prism_planner.scene.hull import Part

# The gaps to keep, in metres. Those in fours are for each `Part`.
FROM_TABLE = np.array([0.03, 0.02, 0.02, 0.006])
FROM_SUBJECT = np.array([0.03, 0.012, 0.012, 0.015])
OVER_RIMS = 0.01  # under a carried object, however narrow its way is elsewhere
FROM_OTHER_ARM = np.array([0.04, 0.006])  # without the tips, and for the tips, which meet in a handover
COMFORTABLE_SHARE = 0.85
# A long step strays from the closed chain most at the horizon's end, where later cycles have time to mend that.
SOON = np.interp(COST_TIMES, (0.4, 1.1), (1, 0.15))[:, None]
# A tip may come in as far as a cone allows, which is this wide at the target and this steep. Turns count by a lever.
FUNNEL_NECK, FUNNEL_SLOPE, FUNNEL_LEVER = 0.002, 6.0, 0.08
LINED_UP, TWIST_LEVER = 0.01, 0.15  # m
PLAIN_RATES = np.array([[1.0], [2.0]])  # rad/s and rad/s², up to which effort is not scaled by the limits
BARRIER_RATE = 0.2  # the share of a gap that the paper's collision cost lets one step close


def tool_position(rollouts: Rollouts, targets: Targets) -> Array:
    """Each tip's offset from its target, m."""
    return rollouts.tools.position - targets.tools.position


def off_axis(rollouts: Rollouts, targets: Targets) -> Array:
    """The part of `tool_position` across each tool's wanted axis, m."""
    return rotate(targets.tools.rotation.mT, tool_position(rollouts, targets))[..., :2]


def off_path(rollouts: Rollouts, targets: Targets) -> Array:
    """The part of `tool_position` across each tip's run-in, which here is the tangent of its path, m."""
    offset, along = tool_position(rollouts, targets), targets.run_in / _length(targets.run_in)
    return SOON[..., None] * (offset - along * (offset * along).sum(axis=-1, keepdims=True))


def funnel(rollouts: Rollouts, targets: Targets) -> Array:
    """How far each tip has come along its run-in before it is lined up with it, m."""
    length, left, off_line = _on_run_in(rollouts, targets)
    return _shortfalls(jnp.clip(FUNNEL_SLOPE * (off_line - FUNNEL_NECK), 0, length) - left)


def tool_rotation(rollouts: Rollouts, targets: Targets) -> Array:
    """Each tool's turn from its target, rad."""
    return rotation_error(rollouts.tools.rotation, targets.tools.rotation)


def subject_position(rollouts: Rollouts, targets: Targets) -> Array:
    """The subject's offset from its target, m."""
    return rollouts.subject.position - targets.subject.position


def subject_rotation(rollouts: Rollouts, targets: Targets) -> Array:
    """The subject's turn from its target, rad."""
    return rotation_error(rollouts.subject.rotation, targets.subject.rotation)


def tilt(rollouts: Rollouts, targets: Targets) -> Array:
    """The subject's rotation error without its yaw, which would otherwise mask it during a turn."""
    return (rollouts.subject.rotation - targets.subject.rotation)[..., :2, 2]


def _held_frames(rollouts: Rollouts, targets: Targets) -> tuple[Pose, Pose]:
    frames = rollouts.tools @ targets.hold
    return frames.pick(0), frames.pick(-1)


def grip_offset(rollouts: Rollouts, targets: Targets) -> Array:
    """How far the two tools disagree on where the subject is, m."""
    left, right = _held_frames(rollouts, targets)
    return SOON * (left.position - right.position)


def grip_twist(rollouts: Rollouts, targets: Targets) -> Array:
    """How far the two tools disagree on how the subject is turned, rad."""
    left, right = _held_frames(rollouts, targets)
    return SOON * rotation_error(left.rotation, right.rotation)


def coupling(rollouts: Rollouts, targets: Targets) -> Array:
    """The paper's coupling of the two tools: both of those, with the turn counted by a lever, m."""
    return jnp.stack([grip_offset(rollouts, targets), TWIST_LEVER * grip_twist(rollouts, targets)], axis=2)


def internal_force(rollouts: Rollouts, targets: Targets) -> Array:
    """The force beyond the wanted squeeze along the line between the tools, if two pads took up the offset, N."""
    line = _line(rollouts)
    along = (grip_offset(rollouts, targets) * line).sum(axis=-1, keepdims=True) / _length(line)
    return np.mean(PAD_STIFFNESS) / 2 * along


def slip(rollouts: Rollouts, targets: Targets) -> Array:
    """How far the subject moves between the tools, m. Slip that has already happened cannot be undone, and is free."""
    return rollouts.subject.position - rollouts.tools.apply(targets.in_hand.position).mean(axis=2)


def relative_velocity(rollouts: Rollouts, targets: Targets) -> Array:
    """How fast the tools part or close, m/s."""
    return jnp.gradient(_length(_line(rollouts)), COST_TIMES[1] - COST_TIMES[0], axis=1)


@by_joint
def posture(rollouts: Rollouts, targets: Targets) -> Array:
    """The joint angles from those that the look-ahead chose, rad."""
    return rollouts.angles - targets.posture


@by_joint
def joint_velocity(rollouts: Rollouts, targets: Targets) -> Array:
    """rad/s."""
    return rollouts.velocity


@by_joint
def speed(rollouts: Rollouts, targets: Targets) -> Array:
    """rad/s, scaled down where the limit is above the default one, so that it and not this weight sets the pace."""
    return rollouts.velocity * jnp.minimum(1, PLAIN_RATES[0] / targets.rates[0])


@by_joint
def joint_acceleration(rollouts: Rollouts, targets: Targets) -> Array:
    """rad/s², scaled in the same way."""
    return rollouts.acceleration * jnp.minimum(1, PLAIN_RATES[1] / targets.rates[1])


@by_joint
def headroom(rollouts: Rollouts, targets: Targets) -> Array:
    """The share of each limit on speed and acceleration that is used beyond a comfortable one.

    The projection clips each joint by itself, which bends the tools' path. With this term the others slow down too.
    """
    shares = jnp.stack([rollouts.velocity, rollouts.acceleration], axis=2) / targets.rates[:2]
    return jnp.maximum(0, abs(shares) - COMFORTABLE_SHARE)


def tool_headroom(rollouts: Rollouts, targets: Targets) -> Array:
    """The same of the limit on each tip's speed."""
    return _shortfalls(rollouts.tool_speed / targets.tool_speed - COMFORTABLE_SHARE)


def singularity(rollouts: Rollouts, targets: Targets) -> Array:
    """How far each arm is inside a margin around its singularities, from 0 to 1."""
    return jnp.maximum(0, targets.regular - abs(rollouts.singularity))


def clearance(rollouts: Rollouts, targets: Targets) -> Array:
    """By how much each gap falls short, m: to obstacles, table, own arm, other arm, and the arms to the subject."""
    gaps, narrows = rollouts.passing, Clearances.of(targets.narrows, rollouts.gaps.own_arm.shape[-1])
    return _shortfalls(
        jnp.minimum(targets.room, narrows.obstacles) - gaps.obstacles,
        jnp.minimum(targets.room, narrows.subject_obstacles) - gaps.subject_obstacles,
        jnp.minimum(FROM_TABLE, narrows.table) - gaps.table,
        jnp.maximum(
            targets.flying - jnp.minimum(gaps.subject_table, gaps.subject_fixtures),
            jnp.minimum(targets.height, OVER_RIMS) - gaps.subject_tops,
        ),
        jnp.minimum(nesting.CLOSE, narrows.own_arm) - gaps.own_arm,
        jnp.minimum(FROM_OTHER_ARM, narrows.other_arm) - gaps.other_arm,
        (jnp.minimum(FROM_SUBJECT, narrows.subject) - gaps.subject)[..., : Part.TIPS],
    )


def hands_off(rollouts: Rollouts, targets: Targets) -> Array:
    """The same for the tips and the subject, while they should not yet touch. A tip on its run-in may come near."""
    length, _, off_line = _on_run_in(rollouts, targets)
    share = jnp.where(length > LINED_UP, jnp.clip(off_line / LINED_UP - 1, 0, 1), 1)
    return _shortfalls(share * (FROM_SUBJECT - rollouts.gaps.subject)[..., Part.TIPS, None])


def barrier(rollouts: Rollouts, targets: Targets) -> Array:
    """The paper's collision cost: by how much each gap closes faster than a fixed share a step, or is closed, m."""
    return _too_fast(rollouts.gaps.forbidden())


def subject_barrier(rollouts: Rollouts, targets: Targets) -> Array:
    """The same between the arms and the subject, which the paper counts only while picking."""
    return _too_fast(rollouts.gaps.subject.min(axis=-1))


def alignment(rollouts: Rollouts, targets: Targets) -> Array:
    """The paper's planar alignment: the offset between the tools, across the line on which they should lie, m."""
    line, wanted = _line(rollouts), targets.tools.position[:, 0] - targets.tools.position[:, -1]
    return line - wanted * (line * wanted).sum(axis=-1, keepdims=True) / _length(wanted) ** 2


def separation(rollouts: Rollouts, targets: Targets) -> Array:
    """The paper's distance between the tools, less the distance wanted, m."""
    return _length(_line(rollouts)) - _length(targets.tools.position[:, 0] - targets.tools.position[:, -1])


def midpoint(rollouts: Rollouts, targets: Targets) -> Array:
    """The paper's guidance of the tools to the object: the offset of the point between them, m."""
    return tool_position(rollouts, targets).mean(axis=2)


def _on_run_in(rollouts: Rollouts, targets: Targets) -> tuple[Array, Array, Array]:
    """Each (..., arms, 1), m: a run-in's length, how much of it is left, and how far the tip is off its line."""
    offset, length = tool_position(rollouts, targets), _length(targets.run_in)
    back = targets.run_in / length
    left = (offset * back).sum(axis=-1, keepdims=True)
    return length, left, _length(offset - left * back) + FUNNEL_LEVER * _length(tool_rotation(rollouts, targets))


def _line(rollouts: Rollouts) -> Array:
    return rollouts.tools.position[:, :, 0] - rollouts.tools.position[:, :, -1]


def _length(vectors: Array) -> Array:
    return jnp.sqrt((vectors**2).sum(axis=-1, keepdims=True) + 1e-12)


def _shortfalls(*amounts: Array) -> Array:
    return jnp.maximum(0, jnp.concatenate([each.reshape(*each.shape[:2], -1) for each in amounts], axis=-1))


def _too_fast(gaps: Array) -> Array:
    before = jnp.concatenate([gaps[:, :1], gaps[:, :-1]], axis=1)
    return _shortfalls((1 - BARRIER_RATE) * before - gaps, -gaps)[..., None]

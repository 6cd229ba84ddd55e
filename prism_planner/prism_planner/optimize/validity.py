"""Which rollouts may be sent. No weight has a say in this."""

import jax.numpy as jnp

from prism_core.pose import Array
from prism_planner.collision.clearance import LEAST_GAP
from prism_planner.costs.objective import NO_HEIGHT, Targets
from prism_planner.rollout.simulator import COSTED, Rollouts, Start
from prism_planner.scene.hull import Part
from prism_planner.scene.objects import SIZE_TOLERANCE
from prism_planner.scene.state import ON_TABLE

TOOL_SPEED_SHARE = 0.97  # the supervisor measures the commanded path, and rollouts start from the measured one
DRIFT = 0.001  # m that the running plan may lose of a gap through no motion of its own: noise, or a settling object
HANDS_OFF = 0.008  # m between a passing tip and an object, whose pose and size are less sure than a fixture's
ROUNDING = 1e-6  # m, of a gap in single precision
STRAIGHT = 0.02  # m sideways, within which an object is being lifted out of a place or lowered into it


def valid(rollouts: Rollouts, start: Start, targets: Targets, latency_periods: Array, led_by_best: bool) -> Array:
    """(samples,) for rollouts at every step. With `led_by_best`, the first is the best plan so far."""
    gaps, margins = _gaps_and_margins(rollouts, start, targets)
    slow = (rollouts.tool_speed < TOOL_SPEED_SHARE * targets.tool_speed).all(axis=(1, 2))
    return slow & keeps_clear(gaps, margins, latency_periods, led_by_best)


def collides(rollouts: Rollouts) -> Array:
    """(samples,) whether a rollout closes a gap that was open at its first step. Any steps will do."""
    gaps = rollouts.gaps.forbidden()
    return ((gaps < 0) & (gaps[:, :1] >= 0)).any(axis=(1, 2))


def keeps_clear(gaps: Array, margins: Array, latency_periods: Array, led_by_best: bool) -> Array:
    """(samples,) whether `gaps` (samples, steps, n) keep their `margins`, after the steps that are committed.

    A gap that is too small by then may stay so or grow. It gets no allowance, since each cycle would grant that anew.
    Any gap may come as near as the best plan so far does anyway, within DRIFT. Otherwise noise would rule out standing
    still, or a plan that grazes its margin, whose place a hard stop off its path would then take.
    """
    open_steps = (jnp.arange(gaps.shape[1]) > latency_periods)[:, None]
    least = jnp.minimum(margins, gaps[:, latency_periods, None] - ROUNDING)
    if led_by_best:
        least = jnp.clip(jnp.where(open_steps, gaps[0], jnp.inf).min(axis=0) - ROUNDING, least - DRIFT, least)
    return ((gaps >= least) | ~open_steps).all(axis=(1, 2))


def _gaps_and_margins(rollouts: Rollouts, start: Start, targets: Targets) -> tuple[Array, Array]:
    """Both (samples, steps, n), m. Physics keeps a free object out of table and fixtures, but not an attached one."""
    gaps, position, attached = rollouts.passing, rollouts.subject.position, start.attachment.any()
    # What rests on something may seem to be inside it, by the error of its pose and a share of its size.
    error = ON_TABLE + SIZE_TOLERANCE * abs(position[0, 0, 2] - gaps.subject_table[0, 0])
    # A target that lies deeper in the table than those errors explain is no place to set the subject down.
    underside = jnp.where(targets.height < -error - ON_TABLE, LEAST_GAP, jnp.minimum(targets.height, LEAST_GAP))
    underside = jnp.where(targets.height <= NO_HEIGHT, -ON_TABLE, underside)
    straight = ((position - start.at_entry)[..., :2] ** 2).sum(axis=-1, keepdims=True) < STRAIGHT**2
    hands_off = jnp.repeat(targets.hands_off > 0, COSTED.step, axis=0)
    empty = start.attachment == 0
    pairs = (
        (gaps.forbidden(), LEAST_GAP),
        (gaps.subject[..., : Part.TOOL].min(axis=-1), LEAST_GAP),
        (gaps.subject[..., Part.TOOL], jnp.where((attached | hands_off) & empty, LEAST_GAP, -jnp.inf)),
        (gaps.subject[..., Part.TIPS], jnp.where(hands_off & empty, HANDS_OFF, -jnp.inf)),
        (jnp.stack([gaps.subject_table, gaps.subject_tops], axis=-1), jnp.where(attached, underside, -jnp.inf)),
        (gaps.subject_sides[..., None], jnp.where(attached, jnp.where(straight, -error, LEAST_GAP), -jnp.inf)),
    )
    margins = [jnp.broadcast_to(margin, gap.shape) for gap, margin in pairs]
    return jnp.concatenate([gap for gap, _ in pairs], axis=-1), jnp.concatenate(margins, axis=-1)

"""Cost terms, and how a batch of rollouts is scored by them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_planner.rollout.simulator import Rollouts
from prism_planner.user_code import mistake

NO_HEIGHT = -1.0  # m; `Targets.height` is this or less in a phase that has no aim for the subject


class Targets(NamedTuple):
    """What the running phase wants, as runtime arrays: a new phase or goal recompiles nothing.

    Attributes:
        tools: (steps, arms) where each tip should be at each step.
        run_in: (steps, arms, 3) from a tip's target back along the line on which it must come in, m. Often zero.
        subject: (steps,) where the object that the phase is about should be.
        hold: (arms,) the subject's frame as each tool should see it. Where the two agree, the squeeze is right.
        in_hand: (arms,) the subject's frame as each tool sees it now.
        posture: (steps, joints) the joint angles to prefer, rad.
        room: The gap to keep from obstacles, m. It narrows where the only way through is narrow.
        narrows: (steps, gaps) the flat `Clearances` that the route itself leaves, m. No margin is wider than these.
        regular: The same for `Rollouts.singularity`, (n,) from 0 to 1.
        hands_off: (steps, arms) whether a tool that does not hold the subject must not touch it.
        height: The gap to keep between the subject and the table, m: none where it is lifted or set down.
        flying: (steps,) the same, but wider at the steps before a descent.
        rates: (3, joints) the limits on velocity, acceleration and jerk.
        tool_speed: The limit, m/s.
    """

    tools: Pose
    run_in: Array
    subject: Pose
    hold: Pose
    in_hand: Pose
    posture: Array
    room: Array
    narrows: Array
    regular: Array
    hands_off: Array
    height: Array
    flying: Array
    rates: Array
    tool_speed: Array

    @property
    def payload(self) -> Pose:
        """As tasks call the subject."""
        return self.subject


Residual = Callable[[Rollouts, Targets], Array]
"""Gives (samples, steps, ..., n): vectors of length n that should be zero."""


def by_joint(residual: Residual) -> Residual:
    """Marks a residual whose last axis is the joint, and depends on that joint's own motion alone.

    Its slopes are then taken for all joints at once.
    """
    residual.by_joint = True  # type: ignore[attr-defined]
    return residual


class Norm(NamedTuple):
    """|r|² / 2·scale while |r| is small against `scale`. Beyond that it turns into |r|, unless it stays `square`."""

    scale: float
    square: bool = False

    def __call__(self, squared_length: Array) -> Array:
        """The cost of a vector of this squared length."""
        if self.square:
            return squared_length / (2 * self.scale)
        return squared_length / (jnp.sqrt(squared_length + self.scale**2) + self.scale)

    def stiffness(self, squared_length: Array) -> Array:
        """The k for which k |r|² / 2 has this norm's slope."""
        return 1 / jnp.sqrt((0 if self.square else 1) * squared_length + self.scale**2)


def smooth(scale: float) -> Norm:
    """A steady pull from afar, which fades within `scale`."""
    return Norm(scale)


def square(scale: float) -> Norm:
    """A pull that grows with the residual, and is as strong as `smooth`'s at `scale`."""
    return Norm(scale, square=True)


@dataclass(frozen=True)
class Term:
    """weight × norm(residual), averaged over the horizon. Settings, logs and tuning bounds derive from this."""

    name: str
    residual: Residual
    norm: Norm
    weight: float
    spread: float = 10.0
    tuned: float | None = None  # a default that tuning has found; the range stays around `weight`
    least: float = 0.0  # a lower weight counts as this, whoever gives it

    @property
    def kind(self) -> tuple[Residual, Norm]:
        """What it computes, whatever its name and weight."""
        return self.residual, self.norm

    @property
    def default(self) -> float:
        """The weight where the settings give none."""
        return max(self.least, self.weight if self.tuned is None else self.tuned)

    @property
    def range(self) -> tuple[float, float]:
        """The weights worth trying when tuning."""
        return self.weight / self.spread, self.weight * self.spread


class Objective:
    """Every distinct term of every phase. A phase is a vector of weights over them, zero for those that it lacks."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._slots = list(dict.fromkeys(term.kind for term in terms))

    def __len__(self) -> int:
        return len(self._slots)

    def __repr__(self) -> str:
        """The same in every process, since stored programs are named by it."""
        return repr([(getattr(residual, "__qualname__", residual), norm) for residual, norm in self._slots])

    @property
    def built_in(self) -> bool:
        """Whether no residual is a user's, whose code may change under a stored program."""
        return all(getattr(residual, "__module__", "").startswith("prism_planner.") for residual, _ in self._slots)

    def slot(self, term: Term) -> int:
        """Where a term stands among the costs and weights."""
        return self._slots.index(term.kind)

    def weights(self, terms: Iterable[Term], overrides: Mapping[str, float]) -> Floats:
        """(terms,) for a phase with these terms, whose weights the `overrides` replace by name."""
        weights = np.zeros(len(self))
        for term in terms:
            weights[self.slot(term)] += max(term.least, overrides.get(term.name, term.default))
        return weights

    def __call__(self, rollouts: Rollouts, targets: Targets, weights: Array) -> tuple[Array, Array]:
        """Each term's unweighted cost (samples, terms), and least-squares rows (samples, rows) around sample 0."""
        costs, rows = zip(*(self._term(slot, rollouts, targets, weights) for slot in range(len(self))), strict=True)
        return jnp.stack(costs, axis=1), jnp.concatenate([each.reshape(len(each), -1) for each in rows], axis=1)

    def rows(self, alone: Rollouts, together: Rollouts, targets: Targets, weights: Array) -> tuple[Array, Array]:
        """The same rows in two parts, for what `Simulator.nudged` gives.

        Returns:
            (samples, rows) for the joints `alone`, and (samples, rows, joints) of the `by_joint` residuals.
        """
        shared, own = [], [together.angles[:, :0]]
        for slot, (residual, _) in enumerate(self._slots):
            if getattr(residual, "by_joint", False):
                rows = self._term(slot, together, targets, weights)[1]
                own.append(rows.reshape(len(rows), -1, rows.shape[-1]))
            else:
                shared.append(self._term(slot, alone, targets, weights)[1].reshape(len(alone.angles), -1))
        return jnp.concatenate(shared, axis=1), jnp.concatenate(own, axis=1)

    def _term(self, slot: int, rollouts: Rollouts, targets: Targets, weights: Array) -> tuple[Array, Array]:
        (residual, norm), (samples, steps) = self._slots[slot], rollouts.angles.shape[:2]
        vectors = residual(rollouts, targets)
        if np.ndim(vectors) < 3 or vectors.shape[:2] != (samples, steps):
            raise mistake(residual, f"a residual must have the shape (samples, steps, ..., n): {np.shape(vectors)}")
        cost = norm((vectors**2).sum(axis=-1)).reshape(samples, -1).sum(axis=1) / steps
        stiffness = norm.stiffness((vectors[0] ** 2).sum(axis=-1, keepdims=True))
        return cost, vectors * jnp.sqrt(weights[slot] * stiffness / steps)

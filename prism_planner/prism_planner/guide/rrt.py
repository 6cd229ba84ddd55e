"""RRT-Connect and shortcuts, in any space whose unit is about a metre of motion. States are checked in batches."""

from collections.abc import Callable, Generator
from typing import TypeVar

import numpy as np
from scipy.spatial.distance import cdist

from prism_core.pose import Array, Floats

T = TypeVar("T")
Work = Generator[None, None, T]
"""Pauses after about each millisecond's work, so that no planning cycle runs late for it."""
Free = Callable[[Floats], Array]
"""Whether each of some states (n, size) is allowed."""

BRANCHES, STRIDES = 12, (5, 16)  # a round grows so many branches: near and far ones, by at most so many states
JOINS = 3  # of the new nodes, so many are tried against the other tree
CUTS, CUT_STATES = 24, 120  # shortcuts that a round draws, and the states that it may spend on them


def finish(work: Work[T]) -> T:
    """Its result, with no pause."""
    while True:
        try:
            next(work)
        except StopIteration as finished:
            return finished.value


def advance(work: Work[T], pauses: int) -> tuple[T] | None:
    """Go on for so many pauses. Its result comes in a tuple, once it has one."""
    try:
        for _ in range(pauses):
            next(work)
    except StopIteration as finished:
        return (finished.value,)
    return None


def counted(work: Work[T], most: float = np.inf) -> Work[tuple[T | None, int]]:
    """Its result, or None if it has none after the `most` pauses, and how often it has paused."""
    pauses = 0
    while pauses < most:
        if finished := advance(work, 1):
            return finished[0], pauses
        pauses += 1
        yield
    return None, pauses


def lengths(path: Floats) -> Floats:
    """(n,) the distance along a path (n, size) to each of its points."""
    return np.cumulative_sum(np.linalg.norm(np.diff(path, axis=0), axis=1), include_initial=True)


def at_shares(path: Floats, shares: Floats) -> Floats:
    """(n, size) the points at these `shares` (n,) of a path's length."""
    along = lengths(path) + 1e-12 * np.arange(len(path))
    after = np.clip(np.searchsorted(along, shares * along[-1]), 1, len(path) - 1)
    past = (shares * along[-1] - along[after - 1]) / (along[after] - along[after - 1])
    return path[after - 1] + past[:, None] * (path[after] - path[after - 1])


def evenly(path: Floats, spacing: float) -> Floats:
    """Points along a path, from end to end, at most `spacing` apart."""
    return at_shares(path, np.linspace(0, 1, int(lengths(path)[-1] / spacing) + 2))


def connect(
    free: Free, start: Floats, ends: Floats, bounds: Floats, spacing: float, rounds: int, rng: np.random.Generator
) -> Work[Floats | None]:
    """A path (n, size) from `start` to one of the `ends` (k, size), within `bounds` (2, size), if it finds one."""
    trees = _Tree(start[None]), _Tree(ends)
    for number in range(rounds):
        # The tree that has found less room needs more of the tries.
        grown, other = sorted(trees, key=len)[:: -1 if number % 3 == 2 else 1]
        targets = rng.uniform(bounds[0], bounds[1], (BRANCHES, len(start)))
        parents = cdist(targets, grown.nodes).argmin(axis=1)
        # Half go from any node, along a few axes: only so does a tree leave a narrow place.
        local, some = slice(BRANCHES // 2), rng.random((BRANCHES // 2, len(start))) < 0.6
        parents[local] = rng.integers(len(grown), size=BRANCHES // 2)
        origins = grown.nodes[parents[local]]
        targets[local] = np.clip(origins + some * rng.normal(0, STRIDES[0] * spacing / 2, some.shape), *bounds)
        new, _ = grown.grow(free, parents, targets, spacing, np.repeat(STRIDES, BRANCHES // 2))
        yield
        if (new := new[new >= 0]).size:
            apart = cdist(grown.nodes[new], other.nodes)
            nearest = apart.min(axis=1).argsort()[:JOINS]
            met, arrived = other.grow(free, apart[nearest].argmin(axis=1), grown.nodes[new[nearest]], spacing)
            yield
            if arrived.any():
                halves = grown.path_to(new[nearest][arrived.argmax()]), other.path_to(met[arrived.argmax()])
                first, second = halves if grown is trees[0] else halves[::-1]
                return np.vstack([first, second[-2::-1]])
    return None


def shortened(free: Free, path: Floats, spacing: float, rounds: int, rng: np.random.Generator) -> Work[Floats]:
    """The path with its corners cut, as far as so many rounds find."""
    for _ in range(rounds):
        along, shares = lengths(path), np.sort(np.clip(rng.uniform(-0.15, 1.15, (CUTS, 2)), 0, 1), axis=1)
        origins, targets = at_shares(path, shares[:, 0]), at_shares(path, shares[:, 1])
        direct = np.linalg.norm(targets - origins, axis=1)
        gains = np.diff(shares)[:, 0] * along[-1] - direct
        order = rng.permutation(np.flatnonzero(gains > spacing / 2))
        if not (tried := order[np.cumsum(direct[order]) - direct[order] < CUT_STATES * spacing]).size:
            break
        clear = tried[_walk(free, origins[tried], targets[tried], spacing)[1]]
        yield
        cuts: list[int] = []
        for cut in clear[np.argsort(-gains[clear])]:
            if all(shares[cut, 1] < shares[each, 0] or shares[each, 1] < shares[cut, 0] for each in cuts):
                cuts.append(cut)
        own = along / along[-1]
        kept = ~((own[:, None] >= shares[cuts, 0]) & (own[:, None] <= shares[cuts, 1])).any(axis=1)
        path = np.vstack([path[kept], origins[cuts], targets[cuts]])[np.r_[own[kept], shares[cuts].T.flat].argsort()]
    return path


class _Tree:
    def __init__(self, roots: Floats) -> None:
        self.nodes, self._parents = roots, np.full(len(roots), -1)

    def __len__(self) -> int:
        return len(self.nodes)

    def grow(
        self, free: Free, parents: Array, targets: Floats, spacing: float, most: Array = 256
    ) -> tuple[Array, Array]:
        """Toward each target. Returns each new node's number, or -1, and whether it is at its target."""
        tips, arrived = _walk(free, self.nodes[parents], targets, spacing, most)
        moved = arrived | (tips != self.nodes[parents]).any(axis=1)
        numbers = np.where(moved, len(self) + np.cumsum(moved) - 1, -1)
        self.nodes, self._parents = np.vstack([self.nodes, tips[moved]]), np.r_[self._parents, parents[moved]]
        return numbers, arrived

    def path_to(self, node: int) -> Floats:
        numbers = [node]
        while self._parents[numbers[-1]] >= 0:
            numbers.append(self._parents[numbers[-1]])
        return self.nodes[numbers[::-1]]


def _walk(free: Free, origins: Floats, targets: Floats, spacing: float, most: Array = 10**6) -> tuple[Floats, Array]:
    """How far each straight line (k,) can be followed in `most` states, and whether that is to its target."""
    needed = np.linalg.norm(targets - origins, axis=1) // spacing + 1
    counts, steps = np.minimum(needed, most).astype(int), (targets - origins) / needed[:, None]
    line, firsts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
    number = np.arange(len(line)) - firsts[line]
    allowed = free(origins[line] + (number + 1)[:, None] * steps[line])
    passed = np.minimum.reduceat(np.where(allowed, counts[line], number), firsts)
    # A node right against an obstacle is a poor one to go on from.
    share = np.where(passed < counts, 0.75, 1)
    return origins + (share * passed)[:, None] * steps, passed == needed

"""A coarse search for a way through: Dijkstra on a grid of positions, with the whole arms checked at each."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from prism_core.pose import Array, Floats, Pose
from prism_planner.guide.route import Route, fractions, turned
from prism_planner.guide.rrt import Work

SPACING, MARGIN = 0.075, 0.3  # m between cells, and around the ends
PASSABLE, COMFORTABLE = 0.012, 0.07  # m of room
CRAMPED_COST = 8.0  # how many times longer a way with no room counts
NEIGHBOURS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
CELLS_AT_ONCE = 200


def search(room_at: Callable[[Pose], Floats], start: Pose, end: Pose) -> Work[Route | None]:
    """The shortest roomy route, if the grid holds one."""
    ends = np.stack([start.position, end.position])
    low, high = np.maximum(ends.min(axis=0) - MARGIN, (-np.inf, -np.inf, 0)), ends.max(axis=0) + MARGIN
    origin = start.position + SPACING * np.ceil((low - start.position) / SPACING)
    shape = np.maximum(1, np.ceil((high - origin) / SPACING)).astype(int)
    cells = np.indices(shape).reshape(3, -1).T
    positions = origin + SPACING * cells
    room = []
    for some in np.split(positions, range(CELLS_AT_ONCE, len(positions), CELLS_AT_ONCE)):
        yield
        room.append(room_at(Pose(some, turned(start, end, fractions(some, start, end)))))
    yield
    corners = _shortest_path(cells, positions, np.concatenate(room), ends)
    yield
    return None if corners is None else Route.through(start, end, corners)


def _shortest_path(cells: Array, positions: Floats, room: Floats, ends: Floats) -> Floats | None:
    """The positions (n, 3) to pass between the two `ends`, among the grid's `cells` that have room."""
    shape = cells.max(axis=0) + 1
    passable = room > PASSABLE
    cells, positions = cells[passable], positions[passable]
    toll = 1 + CRAMPED_COST * np.maximum(0, 1 - room[passable] / COMFORTABLE) ** 2
    # A closed rim around the grid spares the test for its edges.
    number = np.full(shape + 2, -1, np.int32)
    number[tuple((cells + 1).T)] = np.arange(len(cells))
    strides = np.array(number.strides) // number.itemsize
    neighbour = number.ravel()[((cells + 1) @ strides)[:, None] + NEIGHBOURS @ strides]
    cost = SPACING * np.linalg.norm(NEIGHBOURS, axis=1) * (toll[:, None] + toll[neighbour]) / 2

    # The start is one more node, joined to the cells around it.
    from_start, to_end = (np.linalg.norm(positions - position, axis=1) for position in ends)
    first, joined = np.flatnonzero(from_start < 1.8 * SPACING), neighbour >= 0
    rows = np.cumulative_sum(np.r_[joined.sum(axis=1), len(first)], include_initial=True)
    edges = np.r_[cost[joined], (from_start * toll)[first] + 1e-9], np.r_[neighbour[joined], first], rows
    graph = csr_array(edges, shape=(len(cells) + 1,) * 2)
    distance, before = dijkstra(graph, indices=len(cells), return_predecessors=True)
    total = np.where(to_end < 1.8 * SPACING, distance[:-1] + to_end * toll, np.inf)
    if not np.isfinite(total).any():
        return None
    path = [total.argmin()]
    while before[path[-1]] != len(cells):
        path.append(before[path[-1]])
    return positions[path[::-1]]

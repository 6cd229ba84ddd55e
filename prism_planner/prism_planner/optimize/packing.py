"""A tree of small arrays as one vector. Handing JAX forty arrays costs more than much of the work on them."""

import math
from itertools import accumulate
from typing import Any, NamedTuple

import jax
import numpy as np

from prism_core.pose import Array


class Packing(NamedTuple):
    """The tree's structure, and each leaf's shape."""

    tree: Any
    shapes: tuple[tuple[int, ...], ...]

    def unpack(self, vector: Array) -> Any:
        """The tree again."""
        ends = list(accumulate(map(math.prod, self.shapes), initial=0))
        parts = zip(ends, ends[1:], self.shapes, strict=False)
        return self.tree.unflatten(vector[start:end].reshape(shape) for start, end, shape in parts)


def pack(value: Any) -> tuple[Packing, Array]:
    """Every leaf becomes single precision."""
    leaves, tree = jax.tree.flatten(value)
    arrays = [np.asarray(leaf) for leaf in leaves]
    return Packing(tree, tuple(each.shape for each in arrays)), np.concatenate(arrays, axis=None, dtype=np.float32)

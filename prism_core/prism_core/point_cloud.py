"""The points of a sensor_msgs/PointCloud2, read without importing it."""

from typing import Any

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Floats

MOST_POINTS, KEPT = 10_000_000, 80_000
FLOATS = {7: "f4", 8: "f8"}  # by PointField's `datatype`


def read_points(message: Any) -> Floats:
    """(n, 3) in its frame, m: an even sample of about KEPT at most, with any NaNs. Raises InputError if it has none."""
    fields, (rows, columns) = {each.name: each for each in message.fields}, (message.height, message.width)
    if not all(axis in fields and fields[axis].datatype in FLOATS for axis in "xyz"):
        raise InputError(f"expected the fields x, y and z as FLOAT32 or FLOAT64, received {[*fields]!r:.100}")
    if rows * columns > MOST_POINTS:
        raise InputError(f"it has {rows * columns:,} points, and {MOST_POINTS:,} is the most")
    if not rows * columns:
        return np.zeros((0, 3), np.float32)
    thinning = rows * columns / KEPT
    stride = int(np.ceil(thinning ** (0.5 if rows > 1 else 1)))
    row_step, order = max(message.row_step, columns * message.point_step), ">" if message.is_bigendian else "<"
    try:
        axes = [
            np.ndarray(
                (rows, columns),
                order + FLOATS[each.datatype],
                message.data,
                each.offset,
                (row_step, message.point_step),
            )[::stride, ::stride].ravel()
            for each in map(fields.__getitem__, "xyz")
        ]
    except (TypeError, ValueError):
        raise InputError(f"its {len(message.data):,} bytes are too few for {rows} × {columns} points") from None
    return np.stack(axes, axis=1).astype(np.float32)

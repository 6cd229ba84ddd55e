"""The paper's baselines, which smooth samples in place of projecting them, and so keep to no limit."""

from typing import NamedTuple

import numpy as np

from prism_core.pose import Array, Floats
from prism_core.settings.sections import PlannerSettings
from prism_core.spline import PERIOD, POINTS
from prism_planner.motion.projection import free_points


def smoothing(sampler: str, settings: PlannerSettings, points: int) -> Floats:
    """The filter as a matrix F (points, points), so that x @ F is x filtered."""
    from scipy import signal  # takes half a second, which the projection is spared

    impulses = np.eye(points)
    if sampler == "lowpass":
        return signal.lfilter(*signal.butter(2, settings.lowpass.cutoff_hz, fs=1 / PERIOD), impulses)
    if sampler == "savgol":
        return signal.savgol_filter(impulses, min(settings.savgol.window, points), 2, mode="constant")
    return impulses


class Filter(NamedTuple):
    """Stands where a `Projection` would: `free` (POINTS,) marks the points that `matrix` may change."""

    free: Array
    matrix: Array

    @classmethod
    def design(cls, settings: PlannerSettings, latency_periods: int) -> "Filter":
        """The filter that the settings name."""
        free = free_points(latency_periods)
        matrix = np.zeros((POINTS, POINTS), np.float32)
        matrix[np.ix_(free > 0, free > 0)] = smoothing(settings.sampler, settings, int(free.sum()))
        return cls(free.astype(np.float32), matrix)

    def __call__(self, raw: Array, anchor: Array, origin: Array) -> Array:
        """The running plan, with each sample's departure from it filtered."""
        return anchor + (raw - anchor) @ self.matrix

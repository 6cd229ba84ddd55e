"""A depth camera on the plant. It casts rays, so it needs no OpenGL."""

from itertools import product

import mujoco
import numpy as np

from prism_core.pose import Array, Floats
from prism_core.settings.cameras import Camera

WIDTH, HEIGHT, RATE = 640, 480, 10  # pixels, and Hz
FURTHEST, DROPPED = 4.0, 0.01  # m, and the share of pixels that give no return
CORNERS = np.array([*product((-1, 1), repeat=3)])


class DepthCamera:
    """It has data of its own, so that it can render while the plant steps on."""

    def __init__(self, model: mujoco.MjModel, settings: Camera, seed: int) -> None:
        self._model, self._data, self.pose = model, mujoco.MjData(model), settings.pose
        self._noise, self._rng = settings.noise, np.random.default_rng([seed, 7])
        self._focal = HEIGHT / 2 / np.tan(np.radians(settings.fov_deg) / 2)
        rows, columns = (np.indices((HEIGHT, WIDTH)) + 0.5 - np.reshape([HEIGHT, WIDTH], (2, 1, 1)) / 2) / self._focal
        self._rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1).astype(np.float32)
        self._in_cell, self._depths = self._rays @ self.pose.rotation.T, np.zeros((HEIGHT, WIDTH), np.float32)
        self._corners: Floats | None = None

    def render(self, qpos: Floats, mocap_pos: Floats) -> Floats:
        """(HEIGHT, WIDTH, 3) points in its optical frame, m, with NaN where there is no return."""
        model, data = self._model, self._data
        data.qpos, data.mocap_pos = qpos, mocap_pos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        rays = self._in_cell[changed := self._changed()]
        geoms, depths = np.zeros(len(rays), np.int32), np.zeros(len(rays))
        if len(rays):
            arguments = None, True, -1, geoms, depths, None, len(rays), 2 * FURTHEST
            mujoco.mj_multiRay(model, data, self.pose.position, rays.ravel(), *arguments)
        self._depths[changed] = np.where((geoms >= 0) & (depths < FURTHEST), depths, np.nan)
        noisy = self._depths + self._noise * self._depths**2 * self._rng.standard_normal((HEIGHT, WIDTH), np.float32)
        noisy.ravel()[self._rng.integers(noisy.size, size=int(DROPPED * noisy.size))] = np.nan
        return self._rays * noisy[..., None]

    def _changed(self) -> Array:
        """(HEIGHT, WIDTH) the pixels on which a shape that has moved lies, or lay."""
        model, data = self._model, self._data
        within = model.geom_aabb[:, None, :3] + CORNERS * model.geom_aabb[:, None, 3:].clip(max=FURTHEST)
        corners = self.pose.inverse().apply(data.geom_xpos[:, None] + within @ data.geom_xmat.reshape(-1, 3, 3).mT)
        changed = np.full((HEIGHT, WIDTH), self._corners is None)
        self._corners = corners if self._corners is None else self._corners
        moved = abs(corners - self._corners).max(axis=(1, 2)) > 5e-4
        for box in np.concatenate([corners, self._corners], axis=1)[moved]:
            pixels = self._focal * box[:, 1::-1] / box[:, 2:].clip(1e-3) + (HEIGHT / 2, WIDTH / 2)
            (top, left), (bottom, right) = np.clip([pixels.min(axis=0), pixels.max(axis=0) + 1], 0, WIDTH).astype(int)
            changed[top:bottom, left:right] = True
        self._corners[moved] = corners[moved]
        return changed

"""Renders an episode with no display."""

import ctypes.util
import errno
import os
import tempfile
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
import imageio_ffmpeg
import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.spline import TICK

FORMATS = {".mp4": (960, 544, 25), ".gif": (480, 272, 12.5)}  # width, height, frames a second
GOAL_COLOUR = np.array([0.2, 0.8, 0.3, 0.3])


def prepare(file: Path) -> None:
    """Call before MuJoCo is imported, which is when it picks its OpenGL. Raises InputError if no video can be made."""
    if file.suffix.lower() not in FORMATS:
        raise InputError(f"--video: expected a file that ends in {' or '.join(FORMATS)}, received {file.name}")
    if "MUJOCO_GL" not in os.environ:
        if not (found := [name for name in ("OSMesa", "EGL") if ctypes.util.find_library(name)]):
            raise InputError("--video needs OpenGL without a display: install libosmesa6, or an EGL driver")
        os.environ["MUJOCO_GL"] = found[0].lower()


def render(file: Path, model: Any, qpos: Floats, scenery: list[tuple[int, Pose, Floats]]) -> bytes:
    """What `file` should hold, from `qpos` (ticks, nq). Raises OSError if there is no room to make it.

    `scenery` holds, from a tick on, the goal and where the moving obstacles are.
    """
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / file.name
        try:
            _film(draft, model, qpos, scenery)
            imageio_ffmpeg.count_frames_and_secs(draft)  # ffmpeg can fail on its last write without a word
        except (OSError, RuntimeError):
            raise OSError(errno.EIO, f"the video could not be finished in {Path(folder).parent}: is it full?") from None
        return draft.read_bytes()


def _film(file: Path, model: Any, qpos: Floats, scenery: list[tuple[int, Pose, Floats]]) -> None:
    import mujoco

    width, height, rate = FORMATS[file.suffix.lower()]
    model.vis.global_.offwidth, model.vis.global_.offheight, model.vis.quality.shadowsize = width, height, 1024
    model.vis.quality.numslices, model.vis.quality.numstacks, model.vis.headlight.ambient = 16, 8, (0.35,) * 3
    data, camera, payload = mujoco.MjData(model), mujoco.MjvCamera(), model.body("payload").id
    bases = [model.body(f"{side}_base_link").pos for side in ("left", "right")]
    camera.lookat, camera.distance, camera.elevation = np.mean(bases, axis=0) + np.array([0, 0, 0.22]), 1.55, -24
    camera.azimuth = 112 + np.degrees(np.arctan2(*(bases[1] - bases[0])[1::-1]))
    timing = {"duration": 1000 / rate, "loop": 0} if file.suffix.lower() == ".gif" else {"fps": rate}
    with mujoco.Renderer(model, height, width) as renderer, imageio.get_writer(file, **timing) as writer:
        for tick in range(0, len(qpos), round(1 / rate / TICK)):
            _, goal, data.mocap_pos = next((each for each in reversed(scenery) if each[0] <= tick), scenery[0])
            data.qpos = qpos[tick]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            renderer.update_scene(data, camera)
            for geom in np.flatnonzero(model.geom_bodyid == payload):
                at = goal @ Pose.from_wxyz(model.geom_pos[geom], model.geom_quat[geom])
                ghost, renderer.scene.ngeom = renderer.scene.geoms[renderer.scene.ngeom], renderer.scene.ngeom + 1
                look = model.geom_type[geom], model.geom_size[geom], at.position, at.rotation.ravel(), GOAL_COLOUR
                mujoco.mjv_initGeom(ghost, *look)
                ghost.transparent, ghost.category = True, mujoco.mjtCatBit.mjCAT_DECOR
            writer.append_data(renderer.render())

"""Renders an episode with no display."""

import ctypes.util
import errno
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import imageio.v2 as imageio
import imageio_ffmpeg
import numpy as np

from prism_bringup.view.framing import Framing
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.spline import TICK

if TYPE_CHECKING:
    from prism_planner.world.episode import Episode

FORMATS = {".mp4": (960, 544, 25), ".gif": (480, 272, 12.5)}  # width, height, frames a second
Track = Callable[[range], Iterable[int]]
GOAL_COLOUR = np.array([0.2, 0.8, 0.3, 0.3])


def prepare(file: Path) -> None:
    """Call before MuJoCo is imported, which is when it picks its OpenGL. Raises InputError if no video can be made."""
    if file.suffix.lower() not in FORMATS:
        raise InputError(f"--video: expected a file that ends in {' or '.join(FORMATS)}, received {file.name}")
    if "MUJOCO_GL" not in os.environ:
        if not (found := [name for name in ("OSMesa", "EGL") if ctypes.util.find_library(name)]):
            raise InputError("--video needs OpenGL without a display: install libosmesa6, or an EGL driver")
        os.environ["MUJOCO_GL"] = found[0].lower()


def render(file: Path, episode: "Episode", track: Track = iter) -> bytes:
    """What `file` should hold. `track` shows the progress. Raises OSError if there is no room to make it."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / file.name
        try:
            _film(draft, episode, track)
            imageio_ffmpeg.count_frames_and_secs(draft)  # ffmpeg can fail on its last write without a word
        except (OSError, RuntimeError):
            raise OSError(errno.EIO, f"the video could not be finished in {Path(folder).parent}: is it full?") from None
        return draft.read_bytes()


def _film(file: Path, episode: "Episode", track: Track) -> None:
    import mujoco

    model, qpos, scenery = episode.trial.plant.model, episode.trace()["qpos"], episode.scenery
    scene, has_goal = episode.planner.task.scene, episode.planner.task.has_goal
    width, height, rate = FORMATS[file.suffix.lower()]
    model.vis.global_.offwidth, model.vis.global_.offheight, model.vis.quality.shadowsize = width, height, 1024
    model.vis.quality.numslices, model.vis.quality.numstacks, model.vis.headlight.ambient = 16, 8, (0.35,) * 3
    table = model.geom("table").size[:2]  # a plane has no edge but in the picture
    table[:] = np.maximum(table, abs(scene.bases.position[:, :2]).max(axis=0) + 0.3)
    data, camera, framing = mujoco.MjData(model), mujoco.MjvCamera(), Framing.of(scene.robot, episode.trial.goal)
    camera.lookat, camera.distance, camera.elevation = framing.point(0, 0, 0.22), 1.55 * framing.scale, -24
    camera.azimuth = 112 + np.degrees(np.arctan2(*framing.centre.rotation[1::-1, 0]))
    timing = {"duration": 1000 / rate, "loop": 0} if file.suffix.lower() == ".gif" else {"fps": rate}
    with mujoco.Renderer(model, height, width) as renderer, imageio.get_writer(file, **timing) as writer:
        for tick in track(range(0, len(qpos), round(1 / rate / TICK))):
            _, goal, data.mocap_pos = next((each for each in reversed(scenery) if each[0] <= tick), scenery[0])
            data.qpos = qpos[tick]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            renderer.update_scene(data, camera)
            for geom in np.flatnonzero(model.geom_bodyid == model.body(scene.first).id) if has_goal else ():
                at = goal @ Pose.from_wxyz(model.geom_pos[geom], model.geom_quat[geom])
                ghost, renderer.scene.ngeom = renderer.scene.geoms[renderer.scene.ngeom], renderer.scene.ngeom + 1
                look = model.geom_type[geom], model.geom_size[geom], at.position, at.rotation.ravel(), GOAL_COLOUR
                mujoco.mjv_initGeom(ghost, *look)
                ghost.transparent, ghost.category = True, mujoco.mjtCatBit.mjCAT_DECOR
            writer.append_data(renderer.render())

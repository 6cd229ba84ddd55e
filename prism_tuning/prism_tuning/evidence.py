"""What plain MuJoCo needs to replay an episode, as the bytes of its files."""

import io

import mujoco
import numpy as np

from prism_planner.world.episode import Episode


def plant(episode: Episode) -> bytes:
    """As an .mjb. MuJoCo's own writing to a file reports no error on a full disk."""
    model = episode.trial.plant.model
    buffer = np.empty(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, buffer)
    return buffer.tobytes()


def trace(episode: Episode) -> bytes:
    """As an .npz."""
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **episode.trace())
    return buffer.getvalue()

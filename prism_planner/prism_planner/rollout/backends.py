"""Three engines that roll a batch of controls out in the planning model, behind one interface."""

import importlib.util
import logging
import os
import time
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import batch

from prism_core.errors import InputError
from prism_core.pose import Array
from prism_core.settings.sections import PlannerSettings
from prism_planner import runtime
from prism_planner.rollout import agreement

log = logging.getLogger(__name__)

ACCELERATED = ("mjx-warp", "mjx-jax")  # fastest first
BYTES_PER_SAMPLE = {"cpu": 150_000, "mjx-warp": 250_000, "mjx-jax": 400_000}  # upper estimates, costs included
MAX_CONTACTS = 32  # of each object in one rollout; a box between two pads on the table makes 20


class Readings(NamedTuple):
    """What a batch of rollouts gave.

    Attributes:
        sensors: (samples, steps, values), each from before its step.
        stable: (samples,) whether the rollout neither diverged nor ran out of contact buffer.
    """

    sensors: Array
    stable: Array


class Backend(Protocol):
    """Rolls controls out in the planning model.

    Attributes:
        traceable: Whether a call can be part of a jitted function.
    """

    name: str
    traceable: bool

    def __call__(self, qpos: Array, qvel: Array, controls: Array) -> Readings:
        """Roll `controls` (samples, steps, joints) out from one state."""


class Threaded:
    """MuJoCo's own engine on a pool of threads.

    Attributes:
        batch_seconds: What MuJoCo itself took of the last call.
    """

    name, traceable = "cpu", False

    def __init__(self, model: mujoco.MjModel, samples: int, threads: int | None) -> None:
        self._worlds = batch.Batch(model, samples, threads or len(os.sched_getaffinity(0)))
        self.batch_seconds = 0.0

    def __call__(self, qpos: Array, qvel: Array, controls: Array) -> Readings:
        """Roll `controls` (samples, steps, joints) out from one state, on the host."""
        worlds, (samples, steps, _) = self._worlds, controls.shape
        # With another rollout's warm start, equal inputs would give unequal costs.
        worlds.qpos, worlds.qvel, worlds.qacc_warmstart, worlds.warning[:] = qpos, qvel, 0, 0
        sensors, stable = np.zeros((samples, steps, worlds.model.nsensordata)), np.ones(samples, bool)
        began = time.perf_counter()
        try:
            worlds.rollout(steps, controls, record=("sensordata",), ids=np.arange(samples), out={"sensordata": sensors})
        except batch.SimulationError as error:
            stable[error.ids] = False
        self.batch_seconds = time.perf_counter() - began
        warned = worlds.warning[:samples].reshape(samples, -1).any(axis=1)
        return Readings(sensors.astype(np.float32), stable & ~warned)


class Mjx:
    """MJX on JAX's default device, through Warp or through XLA alone."""

    traceable = True

    def __init__(self, model: mujoco.MjModel, name: str) -> None:
        if name == "mjx-warp":
            _quiet_warp()
        from mujoco import mjx  # takes a second, which the CPU back end is spared

        self.name, self._engine, self._mjx, self._host_model = name, name.removeprefix("mjx-"), mjx, model
        options = {}
        if self._engine == "warp" and runtime.device().platform != "cpu":
            # XLA moves its buffers between calls, and in its default mode Warp then captures the CUDA graph again.
            options["graph_mode"] = _quiet_warp().JaxCallableGraphMode.WARP_STAGED
        self._model = mjx.put_model(model, impl=self._engine, **options)
        if self._engine == "warp":
            self._model = self._model.tree_replace({"opt._impl.warn_overflow": 0})

    @runtime.full_precision
    def __call__(self, qpos: Array, qvel: Array, controls: Array) -> Readings:
        """Roll `controls` (samples, steps, joints) out from one state, on the device."""
        contacts = MAX_CONTACTS * int((self._host_model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).sum())
        buffers = {"naconmax": contacts * len(controls), "njmax": 4 * contacts}
        start = self._mjx.make_data(self._host_model, impl=self._engine, **(buffers if self._engine == "warp" else {}))

        def step(data: Any, control: Array) -> tuple[Any, tuple[Array, Array]]:
            data = self._mjx.step(self._model, data.replace(ctrl=control))
            return data, (data.sensordata, self._overflowed(data))

        def roll(sequence: Array) -> tuple[Array, Array]:
            return jax.lax.scan(step, start.replace(qpos=jnp.asarray(qpos), qvel=jnp.asarray(qvel)), sequence)[1]

        sensors, overflowed = jax.vmap(roll)(controls)
        return Readings(sensors, (abs(sensors) < 1e4).all(axis=(1, 2)) & ~overflowed.any(axis=1))

    def _overflowed(self, data: Any) -> Array:
        if self._engine == "jax":  # it has room for every possible contact
            return jnp.array(False)
        from mujoco.mjx.third_party.mujoco_warp import OverflowType

        # The solver's iterations are capped on purpose.
        return (data._impl.overflow & ~int(OverflowType.ITERATIONS | OverflowType.LS_ITERATIONS)).any()


def create(model: mujoco.MjModel, settings: PlannerSettings) -> Backend:
    """The back end that the settings name, or the fastest that works here. Raises InputError if it does not."""
    if settings.backend != "auto":
        return _checked(model, settings, settings.backend)
    device = runtime.device()
    for name in () if device.platform == "cpu" else ACCELERATED:
        try:
            backend = _checked(model, settings, name)
            break
        except InputError as error:
            log.warning("%s; trying the next back end", error)
    else:
        backend = _checked(model, settings, "cpu")
    log.info("back end: %s, picked for the %s that JAX found", backend.name, device.device_kind)
    return backend


def why_not_warp() -> str | None:
    """What keeps Warp from JAX's device. This is asked first, since a failed kernel launch may end the process."""
    if importlib.util.find_spec("warp") is None:
        return "it needs the `warp` extra, or `gpu` for CUDA: pip install '.[gpu]'"
    if (device := runtime.device()).platform == "cpu":
        return None
    warp = _quiet_warp()
    if device.platform != "gpu" or not warp.is_cuda_available():
        return f"it needs an NVIDIA card with a driver for CUDA 12.4, and cannot see the {device.device_kind}"
    if not warp.is_conditional_graph_supported():
        return "it needs a driver for CUDA 12.4, and this one is for {}.{}".format(*warp.get_cuda_driver_version())
    arch, oldest = warp.get_cuda_device(device.local_hardware_id).arch, min(warp.get_cuda_supported_archs())
    if arch < oldest:
        return f"it needs compute capability {oldest / 10} or more, and the {device.device_kind} has {arch / 10}"
    return None


def deviation(model: mujoco.MjModel, backend: Backend) -> float:
    """How far `backend` ends up from CPU MuJoCo on one batch with contact, m. Infinite if a rollout diverges."""
    qpos, qvel, controls = agreement.sliding(model)
    expected = Threaded(model, len(controls), 1)(qpos, qvel, controls)
    found = jax.device_get(jax.jit(backend)(qpos, qvel, controls))
    return agreement.distance(model, expected.sensors, found.sensors) if found.stable.all() else np.inf


def _checked(model: mujoco.MjModel, settings: PlannerSettings, name: str) -> Backend:
    _check_memory(settings.samples, name)
    if name == "cpu":
        return Threaded(model, settings.samples, settings.threads)
    try:
        if not (reason := why_not_warp() if name == "mjx-warp" else None):
            backend = Mjx(model, name)
            if (metres := deviation(model, backend)) <= agreement.TOLERANCE:
                return backend
            reason = f"it is {1e3 * metres:.1f} mm off CPU MuJoCo, and {1e3 * agreement.TOLERANCE:g} mm are allowed"
    except Exception as error:  # drivers, Warp and XLA each raise their own
        reason = f"its first batch failed with {type(error).__name__}: {' '.join(str(error).split())[:400]}"
    raise InputError(f"planner.backend: {name} cannot be used: {reason}")


def _check_memory(samples: int, name: str) -> None:
    host = 1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
    available = (runtime.device().memory_stats() or {}).get("bytes_limit", host)
    if (needed := samples * BYTES_PER_SAMPLE[name]) > available:
        raise InputError(
            f"planner.samples: {samples} samples need about {needed // 10**6:,} MB of memory, "
            f"and {available // 10**6:,} MB are available"
        )


def _quiet_warp() -> Any:
    import warp

    warp.config.log_level = warp.LOG_WARNING  # it greets on standard output, where --json prints
    return warp

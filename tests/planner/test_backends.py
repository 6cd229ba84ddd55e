"""The start-up check of accelerated back ends, the choice of `auto`, and what differs on a GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_core.settings.sections import PlannerSettings
from prism_planner import runtime
from prism_planner.compiled import Compiled
from prism_planner.optimize.packing import pack
from prism_planner.rollout import agreement, backends
from prism_planner.rollout.model import planning_model
from prism_planner.tasks.registry import load_task


@pytest.fixture(scope="module")
def model():
    return planning_model(load_task("box", Settings()).scene)


def card(monkeypatch, platform="gpu", kind="NVIDIA A2", arch=86, driver=(12, 8), memory=10**10):
    """No test has a GPU, so this stands for what JAX and Warp say of one."""
    device = SimpleNamespace(
        platform=platform, device_kind=kind, local_hardware_id=0, memory_stats=lambda: {"bytes_limit": memory}
    )
    monkeypatch.setattr(runtime, "device", lambda: device)
    for name, answer in {
        "is_cuda_available": driver is not None,
        "is_conditional_graph_supported": driver and driver >= (12, 4),
        "get_cuda_driver_version": driver,
        "get_cuda_supported_archs": [75, 80, 86, 90],
        "get_cuda_device": SimpleNamespace(arch=arch),
    }.items():
        monkeypatch.setattr(f"warp.{name}", lambda *_, answer=answer: answer)


def engines(monkeypatch, flaws):
    """Each accelerated back end becomes CPU MuJoCo on a model with its flaw, which is quicker than compiling MJX."""

    class Flawed:
        def __init__(self, model, name):
            self.name, model = name, model.__copy__()
            flaws.get(name, lambda model: None)(model)
            self._readings = backends.Threaded(model, agreement.SAMPLES, 1)(*agreement.sliding(model))

        def __call__(self, qpos, qvel, controls):
            return self._readings

    monkeypatch.setattr(backends, "Mjx", Flawed)


def no_contact(model):
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT


def slippery(model):
    model.geom_friction[:, 0] /= 4


def weak_servos(model):
    model.actuator_gainprm[:, 0] *= 0.98


def crash(model):
    raise RuntimeError("CUDA error 700")


@pytest.mark.parametrize(
    ("flaw", "message"),
    [(no_contact, "mm off CPU"), (slippery, "mm off CPU"), (weak_servos, "mm off CPU"), (crash, "CUDA error 700")],
)
def test_a_back_end_that_differs_or_fails_is_refused_by_name_and_passed_over_by_auto(
    model, monkeypatch, caplog, flaw, message
):
    card(monkeypatch)
    for flawed, choice in (((), "mjx-warp"), (("mjx-warp",), "mjx-jax"), (backends.ACCELERATED, "cpu")):
        engines(monkeypatch, dict.fromkeys(flawed, flaw))
        assert backends.create(model, PlannerSettings()).name == choice
    assert message in caplog.text
    for name in backends.ACCELERATED:
        with pytest.raises(InputError, match=f"planner.backend: {name} .*{message}"):
            backends.create(model, PlannerSettings(backend=name))


@pytest.mark.parametrize(
    ("hardware", "message"),
    [
        ({"kind": "NVIDIA GeForce GTX 1080", "arch": 61}, "capability 7.5 .* has 6.1"),
        ({"driver": (12, 2)}, "this one is for 12.2"),
        ({"driver": None}, "cannot see the NVIDIA A2"),
        ({"platform": "tpu", "kind": "TPU v4"}, "cannot see the TPU v4"),
    ],
)
def test_warp_is_not_tried_on_a_card_or_driver_that_it_cannot_use(model, monkeypatch, hardware, message):
    card(monkeypatch, **hardware)
    engines(monkeypatch, {})
    assert backends.create(model, PlannerSettings()).name == "mjx-jax"
    with pytest.raises(InputError, match=message):
        backends.create(model, PlannerSettings(backend="mjx-warp"))


def test_with_no_accelerator_auto_takes_the_cpu(model, monkeypatch):
    card(monkeypatch, "cpu", "cpu")
    assert backends.create(model, PlannerSettings()).name == "cpu"


def test_a_batch_too_large_for_memory_is_refused(model, monkeypatch):
    card(monkeypatch, memory=10**8)
    with pytest.raises(InputError, match=r"planner\.samples: .* MB of memory"):
        backends.create(model, PlannerSettings(samples=10_000))


def test_mjx_passes_the_check_with_every_product_in_full_precision():
    model = planning_model(load_task("ball", Settings()).scene)  # between two boxes, MJX sets a precision of its own
    backend = backends.create(model, PlannerSettings(backend="mjx-jax"))
    assert precisions(jax.jit(backend).lower(*agreement.sliding(model))) == {"HIGHEST"}


def precisions(lowered):
    products = [line for line in lowered.as_text().splitlines() if "stablehlo.dot_general" in line]
    return {re.search(r"precision = \[(\w+)", line)[1] if "precision" in line else "DEFAULT" for line in products}


def test_the_search_multiplies_in_full_precision_and_a_users_own_code_as_before(planner_for, monkeypatch):
    planner, matrix = planner_for("ball"), np.eye(3, dtype=np.float32)
    sampler, problem, last = planner.last_search
    layout, packed = pack(problem)

    def physics(qpos, qvel, controls):
        sensors = jnp.zeros((*controls.shape[:2], planner.search.model.nsensordata)) + controls[..., :1]
        return backends.Readings(sensors, jnp.ones(len(controls), bool))

    monkeypatch.setattr(planner.search, "backend", physics)
    assert precisions(planner.search.fused.lower(layout, sampler, packed, last)) == {"HIGHEST"}
    assert precisions(Compiled(lambda _, each: each @ each, "a")._function.lower(0, matrix)) == {"HIGHEST"}
    assert precisions(jax.jit(jnp.matmul).lower(matrix, matrix)) == {"DEFAULT"}


def test_with_two_devices_a_stored_program_is_loaded_and_runs_on_either(tmp_path):
    script = """
import jax, numpy as np
from prism_planner.compiled import Compiled

def double(_, array):
    print("traced")
    return 2 * array

for device in jax.devices() * 2:
    with jax.default_device(device):
        result = Compiled(double, "a")(0, np.float32(3))
    print(result, result.device.id)
"""
    added = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "XDG_CACHE_HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | added, text=True)
    assert printed.splitlines() == ["traced", "6.0 0", "traced", "6.0 1", "6.0 0", "6.0 1"]


def test_the_gpu_benchmark_imports_no_more_than_it_says_and_fails_when_time_runs_out():
    absent = ["psutil", "rich", "typer", "matplotlib", "jinja2", "bayes_opt", "sklearn", "warp", "rclpy"]
    script = f"import runpy, sys; sys.modules |= dict.fromkeys({absent})\n"
    script += "runpy.run_path(sys.argv.pop(1), None, '__main__')"
    file = Path(__file__).parents[2] / "benchmarks" / "gpu.py"
    ended = subprocess.run([sys.executable, "-c", script, file, "--minutes", "0"], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (1, "")
    assert "mjx-warp is left out" in ended.stdout
    assert "OUT OF TIME: check mjx-jax" in ended.stdout

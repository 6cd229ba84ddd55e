"""How JAX is set up. `configure` runs when the package is imported, and leaves alone what the user has set."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import jax

from prism_core.cache import cache_folder

XLA_FLAGS = {
    # Compiles each loop of `collision` to one CPU kernel, not to one a line: four times as fast.
    # The two passes take a quarter of the time to compile, and gain nothing here.
    "xla_backend_extra_options": "xla_cpu_small_while_loop_byte_threshold=1000000000,"
    "xla_cpu_disable_loop_unrolling,xla_cpu_disable_slp_vectorizer",
    # Waking threads costs more than these small products do, and would make the sums depend on the number of cores.
    "xla_cpu_multi_thread_eigen": "false",
}
if jax.__version_info__ < (0, 11):  # later ones have dropped the older emitters, which compile in half the time
    XLA_FLAGS["xla_cpu_use_fusion_emitters"] = "false"


def device() -> Any:
    """Where programs run: JAX's default device."""
    return jax.device_put(0).device


def full_precision(function: Callable[..., Any]) -> Callable[..., Any]:
    """For every function that is jitted. GPUs otherwise multiply matrices with 10-bit mantissas: 1 mm in a metre."""

    @wraps(function)
    def precise(*arguments: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments)

    return precise


def materialised(arrays: Any) -> Any:
    """The same tree, computed once. XLA's CPU compiler would repeat that work in every loop that it can fuse it into.

    It drops `optimization_barrier`, but cannot see through a condition on the data.
    """
    if jax.default_backend() != "cpu":
        return arrays
    is_number = ~jax.numpy.isnan(jax.tree.leaves(arrays)[0].ravel()[0])
    return jax.lax.cond(
        is_number, lambda same: same, lambda same: jax.tree.map(lambda a: a * jax.numpy.nan, same), arrays
    )


def configure() -> None:
    """Sets XLA's flags and JAX's cache."""
    flags = os.environ.get("XLA_FLAGS", "")
    for name, value in XLA_FLAGS.items():
        flags += f" --{name}={value}" * (name not in flags)
    os.environ["XLA_FLAGS"] = flags
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Warp allocates on the same GPU
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # every result is needed at once
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)

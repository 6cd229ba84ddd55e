"""Process-wide settings of JAX, applied when the package is imported. What the user has set is left alone."""

import os
from pathlib import Path

import jax


def configure() -> None:
    flags = os.environ.get("XLA_FLAGS", "")
    if "xla_backend_extra_options" not in flags:
        # Compiles each loop of `world.clearance` to one CPU kernel, not to one a line: four times as fast.
        loops = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"
        os.environ["XLA_FLAGS"] = f"{flags} {loops}"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Warp allocates on the same GPU
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # every result is needed at once
    if not jax.config.values["jax_compilation_cache_dir"]:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "prism" / "jax"
        jax.config.update("jax_compilation_cache_dir", str(cache))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)

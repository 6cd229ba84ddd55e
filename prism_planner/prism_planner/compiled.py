"""Functions that are compiled once, and then loaded from disk without being traced.

JAX's own disk cache is keyed by the traced program, and tracing takes longer than all the rest of a start.
"""

import hashlib
import os
import pickle
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

import prism_core
from prism_core.cache import cache_folder, store
from prism_planner.runtime import device, full_precision


class Compiled:
    """Calls `function(static, *arrays)`. Each value of `static` stands for one program, with its arrays' shapes.

    Args:
        identity: Names all else that the function depends on, beyond PRISM's source. With None, nothing is stored.
    """

    def __init__(self, function: Callable[..., Any], identity: str | None) -> None:

        def stored_by_prism(static: Hashable, *arrays: Any) -> Any:
            return function(static, *arrays)

        # A program that has come from JAX's own cache cannot be serialised whole again. So these are kept out of it,
        # and their name keeps them from matching anything in it.
        self._function = jax.jit(full_precision(stored_by_prism if identity else function), static_argnums=0)
        self._identity, self._name, self._programs = identity, function.__qualname__, dict[Hashable, Any]()

    def __call__(self, static: Hashable, *arrays: Any) -> Any:
        """Loads or compiles the program on its first use."""
        if self._identity is None:
            return self._function(static, *arrays)
        if static not in self._programs:
            self._programs[static] = self._load_or_compile(static, arrays)
        return self._programs[static](*arrays)

    def _load_or_compile(self, static: Hashable, arrays: tuple[Any, ...]) -> Any:
        shapes = jax.tree.map(lambda array: (np.shape(array), str(np.asarray(array).dtype)), arrays)
        key = repr((environment(), device().id, device().device_kind, self._identity, self._name, static, shapes))
        file = cache_folder() / "programs" / hashlib.sha256(key.encode()).hexdigest()
        with suppress(Exception):  # absent or damaged: compiling is always right
            return _loaded(file)
        stores = jax.config.values["jax_persistent_cache_min_compile_time_secs"]
        jax.config.update("jax_persistent_cache_min_compile_time_secs", np.inf)
        try:
            program = self._function.lower(static, *arrays).compile()
        finally:
            jax.config.update("jax_persistent_cache_min_compile_time_secs", stores)
        store(file, pickle.dumps(serialize_executable.serialize(program)))
        return program


@lru_cache(maxsize=16)
def _loaded(file: Path) -> Any:
    """Planners share it, so that one for a changed scene is made at once."""
    _link_lapack()
    code, inputs, outputs = pickle.loads(file.read_bytes())
    # By default a program is loaded onto every device, and then wants its arguments once for each.
    return serialize_executable.deserialize_and_load(code, inputs, outputs, device().client, [device()])


@cache
def _link_lapack() -> None:
    """JAX does this when it first traces a factorisation. A loaded program that calls one would crash without it."""
    jax.jit(jax.lax.linalg.cholesky).lower(np.eye(2, dtype=np.float32))


@cache
def environment() -> str:
    """A digest of PRISM's source, the compiler with its settings, and the processor."""
    packages = Path(prism_core.__file__).parent, Path(__file__).parent
    source = b"".join(file.read_bytes() for package in packages for file in sorted(package.rglob("*.py")))
    features = next(
        (line for line in Path("/proc/cpuinfo").read_text().splitlines() if " sse" in line or "asimd" in line), ""
    )
    compiler = jax.__version__, os.environ.get("XLA_FLAGS"), jax.config.read("jax_enable_x64")
    return hashlib.sha256(source + repr((compiler, features)).encode()).hexdigest()

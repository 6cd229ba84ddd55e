"""Where work that is slow to repeat is kept between runs."""

import hashlib
import io
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from prism_core.pose import Array


def cache_folder() -> Path:
    """It can be deleted at any time."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "prism"


def store(file: Path, content: bytes) -> None:
    """Whole or not at all. A read-only home, or a full disk, is no error."""
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            (draft := Path(folder) / "draft").write_bytes(content)
            draft.replace(file)


def remembered(kind: str, inputs: bytes, work: Callable[[], Sequence[Array]]) -> list[Array]:
    """What `work` returns, from the cache if it has been done before on the same `inputs`, its code among them."""
    file = cache_folder() / kind / hashlib.sha256(inputs).hexdigest()
    with suppress(Exception), np.load(file) as stored:  # absent or damaged: doing the work is always right
        return list(stored.values())
    arrays, content = list(work()), io.BytesIO()
    np.savez(content, *arrays)
    store(file, content.getvalue())
    return arrays

"""Where work that is slow to repeat is kept between runs."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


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

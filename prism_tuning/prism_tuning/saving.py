"""Writes results so that a full disk leaves no file half written, and no earlier one damaged."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from prism_core.errors import InputError


class NotSaved(InputError):
    """The message names the file and the cause."""


def prepare_folder(folder: Path, names: Iterable[str]) -> None:
    """Make room for these files. Any from an earlier run move to previous-1, previous-2 and so on."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if earlier := [folder / name for name in names if (folder / name).exists()]:
            kept = next(path for number in count(1) if not (path := folder / f"previous-{number}").exists())
            kept.mkdir()
            for path in earlier:
                path.rename(kept / path.name)


def write(file: Path, content: str | bytes) -> None:
    """Whole or not at all."""
    draft = file.with_name(f".{file.name}.draft")
    with _writing(file):
        try:
            with draft.open("wb") as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def append(file: Path, text: str) -> None:
    """Whole or not at all, and on disk when this returns."""
    with _writing(file):
        size = file.stat().st_size if file.exists() else 0
        try:
            with file.open("a", encoding="utf-8") as stream:
                stream.write(text)
                stream.flush()
                os.fsync(stream.fileno())
        except OSError:
            if file.is_file():
                os.truncate(file, size)
            raise


def write_all(files: Mapping[Path, Callable[[], str | bytes]]) -> list[str]:
    """Make and write each that can be, in order. Returns why the others could not."""
    unsaved = []
    for file, make in files.items():
        try:
            with _writing(file):
                write(file, make())
        except NotSaved as error:
            unsaved.append(str(error))
    return unsaved


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NotSaved(f"cannot write to {path}: {error.strerror}") from None

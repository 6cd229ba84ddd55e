"""A folder that work is added to as it is done, so that the same command can go on after any interruption."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_core.settings.schema import merge, nested
from prism_tuning import saving

FORMAT = 1
DEFINITION = "study.json"


def comparable(settings: Settings) -> dict[str, Any]:
    """What tells one run's settings from another's. Of the covariances only the shaped one is named, as the newer."""
    stated = settings.model_dump(mode="json", exclude_defaults=True, exclude={"planner": {"threads", "covariance"}})
    return merge(stated, {"planner": {"covariance": "shaped"}}) if settings.planner.rule_section == "shaped" else stated


class Ledger:
    """Use it in a `with`. It refuses a folder that was made for another `definition`, or is in use."""

    def __init__(
        self,
        folder: Path,
        definition: dict[str, Any],
        outputs: tuple[str, ...],
        derived: dict[str, Any] | None = None,
        ignored: str | None = None,
    ) -> None:
        """`outputs` are the files that will be written, and so must not be somebody else's.

        What is `derived` from the definition is stored with it, and not compared: `self.definition` has it as stored.
        Nor is the dotted key that is `ignored`.
        """
        self.folder, file, derived = folder, folder / DEFINITION, derived or {}
        self.definition = wanted = json.loads(json.dumps({"format": FORMAT} | definition | derived))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if file.exists():
                self.definition = _parsed(file.read_bytes(), str(file))
                stored = self.definition | {key: wanted[key] for key in derived}
                masked = nested(ignored, 0) if ignored else {}
                if difference := _difference(merge(stored, masked), merge(wanted, masked)):
                    raise InputError(f"{folder} was made for other settings: {difference}. Choose another --out")
            elif taken := [name for name in outputs if (folder / name).exists()]:
                raise InputError(f"{folder} holds a {taken[0]} but no {DEFINITION}. Choose another --out")
            else:
                self.write(DEFINITION, json.dumps(wanted, indent=2) + "\n")
        except BaseException as error:
            os.close(self._lock)
            if isinstance(error, BlockingIOError):
                raise InputError(f"{folder} is in use by another run") from None
            if isinstance(error, OSError):
                raise InputError(f"cannot write to {folder}: {error.strerror}") from None
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def read(self, name: str) -> list[dict[str, Any]]:
        """A journal's entries. A last line that was torn is cut off, so that the next starts clean."""
        if not (file := self.folder / name).exists():
            return []
        *lines, last = (content := file.read_bytes()).split(b"\n")
        entries = [_parsed(line, f"{file}, line {n}") for n, line in enumerate(lines, 1) if line.strip()]
        if last:
            try:
                json.loads(last)
            except ValueError:
                os.truncate(file, len(content) - len(last))
            else:
                entries.append(_parsed(last, f"{file}, line {len(lines) + 1}"))
                self._add(name, "\n")
        return entries

    def append(self, name: str, entry: dict[str, Any]) -> None:
        """Add a line to a journal. It is on disk when this returns."""
        self._add(name, json.dumps({"format": FORMAT} | entry, allow_nan=False) + "\n")

    def write(self, name: str, text: str) -> None:
        """Replace a file in the folder, whole or not at all."""
        with self._resumable():
            saving.write(self.folder / name, text)

    def _add(self, name: str, text: str) -> None:
        with self._resumable():
            saving.append(self.folder / name, text)

    @contextmanager
    def _resumable(self) -> Iterator[None]:
        try:
            yield
        except saving.NotSaved as error:
            raise saving.NotSaved(f"{error}. The work so far is kept, and the same command goes on from it") from None


def _parsed(text: bytes, where: str) -> dict[str, Any]:
    try:
        entry = json.loads(text)
        version = entry["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{where} is damaged: mend or remove it") from None
    if version != FORMAT:
        raise InputError(f"{where} has format {version!r:.20}, which needs a newer PRISM")
    return entry


def _difference(then: Any, now: Any, path: str = "") -> str | None:
    """Names the first value that differs."""
    if isinstance(then, dict) and isinstance(now, dict):
        found = (_difference(then.get(key), now.get(key), f"{path}.{key}".lstrip(".")) for key in then | now)
        return next(filter(None, found), None)
    return None if then == now else f"{path} was {then!r:.60}, and is now {now!r:.60}"

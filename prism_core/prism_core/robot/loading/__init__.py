"""Any arm from an MJCF or URDF file. docs/arms.md says what a file must hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prism_core.errors import InputError
from prism_core.robot.model import Model


def load_model(path: str | Path, flange: str) -> Model:
    """The chain from the file's root to the link, body or site `flange`.

    Raises:
        InputError: The file cannot serve. The message names it, and the link or joint at fault.
    """
    # These need MuJoCo and trimesh, which nothing else in this package does.
    from prism_core.robot.loading.chain import model_of
    from prism_core.robot.loading.files import read_description

    with naming(path):
        return model_of(read_description(Path(path), flange), Path(path).name)


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Whatever is wrong with a file becomes an InputError of one line, which names it."""
    try:
        yield
    except (ValueError, OSError) as error:  # MuJoCo raises ValueError too
        raise InputError(f"{path}: {' '.join(str(error).removeprefix('Error: ').split())}") from None

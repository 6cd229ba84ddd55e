"""Objects from MJCF, URDF, STL and OBJ files. docs/objects.md says what a file must hold."""

from pathlib import Path

from prism_core.object_files.bodies import bodies_in
from prism_core.robot.loading import naming
from prism_core.settings.shapes import Content


def read_object(file: str, scale: float) -> Content:
    """With its lengths times `scale`. Raises InputError, which names the file and what is wrong with it."""
    with naming(file):
        bodies, friction = bodies_in(Path(file), scale)
        return Content(file=file, scale=scale, friction=friction, bodies=bodies)

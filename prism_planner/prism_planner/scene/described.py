"""Bodies, from what the settings say of their objects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.settings.objects import ObjectSettings
from prism_core.settings.shapes import BodyContent, Content, Geom, parts_of
from prism_planner.scene.joints import Joint
from prism_planner.scene.objects import Body

WORN = 0.8  # of a file's friction, or of MuJoCo's default: the least that is reckoned with
PLAUSIBLE = 0.3, 3.0  # times the inertia at even density; beyond that, a file's is a placeholder
DENSITY = 700.0  # kg/m³, of a moving body that has no mass


def bodies_of(name: str, given: ObjectSettings) -> dict[str, Body]:
    """The object's root, and then as `NAME/BODY` each body that moves on a joint, after its parent."""
    content = given.content or Content(file="", scale=1, bodies=(BodyContent(name="", geoms=parts_of(given)),))
    frames, root = content.frames, content.bodies[0]
    groups: dict[str, list[BodyContent]] = {}  # those that move together, by the first of them
    leaders: dict[str | None, str] = {}
    for each in content.bodies:
        leaders[each.name] = each.name if each is root or each.joint else leaders[each.parent]
        groups.setdefault(leaders[each.name], []).append(each)
    names = {leader: name if leader == root.name else f"{name}/{leader}" for leader in groups}
    total = sum(each.mass for each in content.bodies)

    bodies = {}
    for leader, group in groups.items():
        within = [frames[leader].inverse() @ frames[each.name] for each in group]
        parts, welded = list[Geom](), {}
        for each, frame in zip(group, within, strict=True):
            if each.name != leader:
                welded[f"{name}/{each.name}"] = frame, range(len(parts), len(parts) + len(each.geoms))
            parts += each.geoms if each.name == leader else [geom.placed(frame) for geom in each.geoms]
        if not parts:
            raise InputError(f"objects.{name}.file: its body `{leader}` has no shape, nor has any that is fixed to it")
        joint = None
        if moving := group[0].joint:
            parent, start = (
                leaders[group[0].parent],
                (given.joints or {}).get(moving.name, moving.dynamics.get("ref", 0)),
            )
            origin = frames[parent].inverse() @ frames[leader]
            joint = Joint(
                f"{name}/{moving.name}",
                names[parent],
                origin,
                moving,
                float(np.clip(start, *moving.range or (None, None))),
            )
        friction = given.friction or (WORN * content.friction, content.friction)
        body = Body(tuple(parts), (1, 1), friction, stiffness=given.stiffness, joint=joint, welded=welded)
        own = sum(each.mass for each in group)
        if given.mass and (own or not (total or joint)):
            mass = tuple(each * (own / total if own else 1) for each in given.mass)
        else:
            mass = (own or DENSITY * sum(hull.volume for hull in body.shape.hulls),) * 2
        fixed = bool(given.fixed) and not joint
        bodies[names[leader]] = replace(body, mass=mass, fixed=fixed, inertial=_inertial(body, group, within))  # type: ignore[arg-type]
    return bodies


def _inertial(body: Body, group: Sequence[BodyContent], frames: Sequence[Pose]) -> tuple[Floats, Floats]:
    """The file's, as far as its shape makes that believable."""
    even_centre, even_inertia = body.shape.even_mass
    if not (masses := np.array([each.mass for each in group])).any():
        return even_centre, even_inertia
    centres = np.array([frame.apply(np.array(each.centre)) for each, frame in zip(group, frames, strict=True)])
    centre, planes = masses @ centres / masses.sum(), body.shape.outline.planes
    # A file that says nothing of it has it at its origin, which may be on the floor or at a corner.
    if (planes @ [*centre, 1] > 0.15 * (planes @ [*even_centre, 1])).any():
        return even_centre, even_inertia
    spread = (centres - centre).T * masses @ (centres - centre)
    own = sum(frame.rotation @ each.inertia @ frame.rotation.T for each, frame in zip(group, frames, strict=True))
    inertia = (own + np.trace(spread) * np.eye(3) - spread) / masses.sum()
    ratios = np.linalg.eigvalsh(inertia) / np.linalg.eigvalsh(even_inertia)
    return centre, inertia if PLAUSIBLE[0] < ratios.min() and ratios.max() < PLAUSIBLE[1] else even_inertia

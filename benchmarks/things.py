"""Generated objects and jobs for benchmarks/objects.py. Each job is the settings of a step file, as plain data."""

import json
import os
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

YCB = Path(os.environ.get("PRISM_YCB", Path(__file__).parents[2] / "shared" / "data" / "ycb"))
TOOLS = {  # a gripper that the object fits in, or else palms
    "hand_e": ("banana", "hammer", "large_marker", "mug"),
    "2f85": ("cracker_box", "foam_brick", "lemon", "mustard_bottle", "potted_meat_can", "power_drill"),
    "palm": ("master_chef_can", "mini_soccer_ball"),
}
TOOL_FOR = {name: tool for tool, names in TOOLS.items() for name in names}
PUSHED = ("cracker_box", "foam_brick", "master_chef_can", "potted_meat_can", "power_drill")
BINNED = ("banana", "foam_brick", "large_marker", "lemon", "potted_meat_can")
FAMILIES = ("prism", "pebble", "corner", "tee", "channel", "cup", "ring", "dumbbell", "cross", "bottle")


def job(tool, objects, steps):
    return {"cell": {"left": {"tool": tool}, "right": {"tool": tool}}, "objects": objects, "steps": steps}


def anyhow(x, y, spread=0.05):
    return {"xyz": [x, y], "spread": [spread, spread], "yaw_spread_deg": 180}


def across(thing, tool, rng):
    """From one arm's side of the table to the other's. Both palms must reach both places, so those are nearer."""
    x, y = rng.choice([-1, 1], 2) * ((0.1, 0.2) if tool == "palm" else (0.27, 0.2))
    to = (rng.uniform(-0.05, 0.05, 2) - (x, y)).round(3).tolist()
    return job(tool, {"thing": thing | {"start": anyhow(x, y)}}, [{"place": {"object": "thing", "to": {"xyz": to}}}])


def ycb(name, rng, folder):
    return across({"file": str(YCB / f"{name}.{rng.choice(['xml', 'urdf'])}")}, TOOL_FOR[name], rng)


def push(name, rng, folder):
    way = rng.uniform(0, 2 * np.pi)
    start, yaw = rng.uniform(-1, 1, 2) * (0.15, 0.1), round(rng.uniform(-180, 180))
    end = start + rng.uniform(0.1, 0.25) * np.array([np.cos(way), np.sin(way)])
    to = {"xyz": end.round(3).tolist(), "yaw_deg": (yaw + round(rng.uniform(-90, 90)) + 180) % 360 - 180}
    thing = {"file": str(YCB / f"{name}.xml"), "start": {"xyz": start.round(3).tolist(), "yaw_deg": yaw}}
    return job(str(rng.choice(["hand_e", "2f85", "palm"])), {"thing": thing}, [{"push": {"object": "thing", "to": to}}])


def slab(size, xyz):
    return trimesh.creation.box(size, trimesh.transformations.translation_matrix(xyz))


def turned(profile, sections=24):
    return trimesh.creation.revolve(np.array(profile), sections=sections)


def mesh_of(family, rng):
    """Some part of each is 10 to 40 mm thick."""
    (a, b, c), (t, h) = rng.uniform(0.06, 0.16, 3), rng.uniform((0.014, 0.02), (0.036, 0.06))
    if family in ("prism", "pebble"):
        ring = np.sort(rng.uniform(0, 2 * np.pi, 9))
        prism = [(a / 2 * np.cos(each), t / 2 * np.sin(each), z) for each in ring for z in (0, h)]
        pebble = rng.normal(size=(60, 3))
        points = (
            np.array(prism) if family == "prism" else pebble / np.linalg.norm(pebble, axis=1)[:, None] * (a, t, h) / 2
        )
        hull = ConvexHull(points)
        faces = [
            f if np.cross(*np.diff(points[f], axis=0)) @ n[:3] > 0 else f[::-1]
            for f, n in zip(hull.simplices, hull.equations, strict=True)
        ]
        return trimesh.Trimesh(points, faces)
    bars = {
        "corner": [((a, t, h), (a / 2, 0, 0)), ((t, b, h), (t / 2, b / 2, 0))],
        "tee": [((a, t, h), (0, 0, 0)), ((t, b, 0.8 * h), (0, b / 2, -0.1 * h))],
        "channel": [((a + 0.04, t, h), (0, 0, 0)), *(((t, b, h), (s * (a / 2 + 0.02), b / 2, 0)) for s in (-1, 1))],
        "cross": [((a, t, h), (0, 0, 0)), ((t, c, h), (0.2 * a, 0, 0))],
    }
    if family in bars:
        return trimesh.util.concatenate([slab(*each) for each in bars[family]])
    r = a / 5 + 0.025
    if family == "cup":
        return turned(
            [(0, 0), (0.85 * r, 0), (r, 1.6 * h), (r - 0.005, 1.6 * h), (0.85 * r - 0.005, 0.006), (0, 0.006)]
        )
    if family == "ring":
        return trimesh.creation.annulus(r, r + t / 2, h, sections=24)
    if family == "bottle":
        return turned(
            [(0, 0), (0.75 * r, 0), (0.75 * r, b / 2), (t / 2, b / 2 + 0.02), (t / 2, b / 2 + 0.05), (0, b / 2 + 0.05)]
        )
    ends = [(0, 0), (t, 0), (t, 0.02), (t / 2, 0.02), (t / 2, a), (t, a), (t, a + 0.02), (0, a + 0.02)]
    return turned(ends, 6).apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0)))


def shape(family, rng, folder):
    mesh = mesh_of(family, rng)
    mesh.apply_translation(rng.uniform(-0.03, 0.03, 3))
    mesh.export(file := folder / f"thing.{rng.choice(['stl', 'obj'])}")
    thing = {"file": str(file), "mass": round(float(np.clip(mesh.volume * rng.uniform(500, 2500), 0.02, 0.8)), 3)}
    return across(thing, str(rng.choice(["hand_e", "2f85"])), rng)


def geom(size, xyz):
    return '<geom type="box" size="{:.4f} {:.4f} {:.4f}" pos="{:.4f} {:.4f} {:.4f}"/>'.format(*np.divide(size, 2), *xyz)


def open_box(x, y, z, wall, floor=0.0):
    """Its geoms, around the vertical through the origin."""
    sides = [((wall, y, z), (s * (x - wall) / 2, 0, floor + z / 2)) for s in (-1, 1)]
    sides += [((x, wall, z), (0, s * (y - wall) / 2, floor + z / 2)) for s in (-1, 1)]
    return "".join(geom(*each) for each in [((x, y, wall), (0, 0, floor + wall / 2)), *sides])


def chest(kind, rng, folder):
    """It opens toward its −y. A handle is a bar on two posts, or a knob."""
    (x, y, z), wall, bar = rng.uniform((0.18, 0.18, 0.07), (0.28, 0.25, 0.11)), 0.008, rng.random() < 0.6
    if kind == "drawer":
        low, out, to = rng.uniform(0.02, 0.1), rng.uniform(0.035, 0.05), round(0.75 * y, 3)
        case = [
            ((x + 0.03, y + 0.012, low - 0.003), (0, 0.006, (low - 0.003) / 2)),
            ((x + 0.03, y + 0.012, 0.01), (0, 0.006, low + z + 0.01)),
        ]
        case += [((0.01, y + 0.012, z + 0.01), (s * (x / 2 + 0.01), 0.006, low + z / 2)) for s in (-1, 1)]
        fixed, at = "".join(geom(*each) for each in case), low + 0.65 * z
        grip = [
            ((0.11, 0.012, 0.012), (0, -y / 2 - out, at)),
            *(((0.01, out, 0.01), (s * 0.05, -(y + out) / 2, at)) for s in (-1, 1)),
        ]
        grip = grip if bar else [((0.022, out, 0.022), (0, -(y + out) / 2, at))]
        moving = f'<joint name="joint" type="slide" axis="0 -1 0" range="0 {0.85 * y:.3f}" '
        moving += f'damping="{rng.uniform(2, 15):.1f}" frictionloss="{rng.uniform(0.5, 5):.1f}"/>'
        moving += open_box(x, y, z, wall, low)
    else:
        out, to, fixed = rng.uniform(0.03, 0.045), round(rng.uniform(1.6, 1.8), 2), open_box(x, y, z, wall)
        at, top = -y / 2 + 0.025, z + wall + 0.001
        grip = [
            ((0.11, 0.012, 0.012), (0, at, top + out)),
            *(((0.01, 0.01, out), (s * 0.05, at, top + out / 2)) for s in (-1, 1)),
        ]
        grip = grip if bar else [((0.022, 0.022, out), (0, at, top + out / 2))]
        moving = f'<joint name="joint" axis="-1 0 0" pos="0 {y / 2:.4f} {top:.4f}" range="0 1.9" '
        moving += f'damping="0.02" frictionloss="{rng.uniform(0.1, 0.25):.2f}"/>'
        moving += geom((x, y, wall), (0, 0, top - wall / 2))
    moving += "".join(geom(*each) for each in grip)
    head = '<mujoco><compiler angle="radian"/><default><geom density="600"/></default>'
    (file := folder / "chest.xml").write_text(
        f'{head}<worldbody><body name="case">{fixed}<body name="{kind}">{moving}</body></body></worldbody></mujoco>'
    )

    side = rng.choice([-1, 1])
    where = [round(side * rng.uniform(0.1, 0.25), 3), round(rng.uniform(0.28, 0.38) - 0.15 * (kind == "lid"), 3), 0]
    size = rng.uniform(0.022, 0.038, 3).round(3).tolist()
    objects = {
        "chest": {"file": str(file), "fixed": True, "start": {"xyz": where, "yaw_deg": round(rng.uniform(-25, 25))}},
        "die": {"shape": "box", "size": size, "mass": 0.05, "start": anyhow(side * 0.3, -0.25)},
    }
    steps = [
        {"actuate": {"joint": "chest/joint", "to": to}},
        {"place": {"object": "die", "onto": "chest/drawer" if kind == "drawer" else "chest"}},
        {"actuate": {"joint": "chest/joint", "to": 0}},
    ]
    return job(str(rng.choice(["hand_e", "2f85"])), objects, steps)


def peg(kind, rng, folder):
    """20 mm, in a hole of 21 mm that is 40 mm deep: square in MJCF, or round in STL."""
    if kind == "square":
        walls = open_box(0.061, 0.061, 0.06, 0.02)
        (file := folder / "hole.xml").write_text(f"<mujoco><worldbody><body>{walls}</body></worldbody></mujoco>")
        thing = {"shape": "box", "size": [0.02, 0.02, 0.1]}
    else:
        turned([(0, 0), (0.03, 0), (0.03, 0.06), (0.0105, 0.06), (0.0105, 0.02), (0, 0.02)], 48).export(
            file := folder / "hole.stl"
        )
        thing = {"shape": "cylinder", "radius": 0.01, "length": 0.1}
    side = rng.choice([-1, 1])
    at = {
        "xyz": [round(side * rng.uniform(0.1, 0.3), 3), round(rng.uniform(0.1, 0.25), 3), 0],
        "yaw_deg": round(rng.uniform(-180, 180)),
    }
    objects = {
        "peg": thing | {"mass": 0.1, "start": anyhow(side * 0.2, -0.2)},
        "hole": {"file": str(file), "fixed": True, "start": at},
    }
    return job(
        str(rng.choice(["hand_e", "2f85"])),
        objects,
        [{"insert": {"object": "peg", "into": "hole", "to": {"xyz": [0, 0, 0.07]}}}],
    )


def binned(kind, rng, folder):
    x, y, z = rng.uniform((0.36, 0.28, 0.07), (0.42, 0.32, 0.11))
    (file := folder / "bin.xml").write_text(
        f"<mujoco><worldbody><body>{open_box(x, y, z, 0.006)}</body></worldbody></mujoco>"
    )
    objects = {
        "bin": {"file": str(file), "fixed": True, "start": {"xyz": [0, 0.2, 0], "yaw_deg": round(rng.uniform(-15, 15))}}
    }
    places = rng.permutation([(-0.38, -0.12), (-0.2, -0.3), (0, -0.2), (0.2, -0.3), (0.38, -0.12)]).tolist()
    objects |= {
        name: {"file": str(YCB / f"{name}.xml"), "start": anyhow(*at, 0.03)}
        for name, at in zip(BINNED, places, strict=True)
    }
    return job("2f85", objects, [{"place": {"object": str(name), "onto": "bin"}} for name in rng.permutation(BINNED)])


SUITES = {
    "ycb": (ycb, tuple(sorted(TOOL_FOR))),
    "shapes": (shape, FAMILIES),
    "push": (push, PUSHED),
    "joints": (chest, ("drawer", "lid")),
    "peg": (peg, ("square", "round")),
    "bin": (binned, ("five",)),
}


def drawn(suite, kind, seed, folder):
    make, kinds = SUITES[suite]
    return make(kind, np.random.default_rng([seed, kinds.index(kind)]), folder) | {"seed": seed}


def step_file(suite, kind, seed, folder, **settings):
    """Writes a drawn job, with further settings, and returns its path."""
    (file := folder / "job.yaml").write_text(json.dumps(drawn(suite, kind, seed, folder) | settings, default=float))
    return str(file)

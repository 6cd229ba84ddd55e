"""The MjSpec builders for arms and tools, which the planning model and the plant share."""

from typing import Any

import mujoco
import numpy as np

from prism_core.robot.robot import Arm
from prism_core.robot.tools import PAD_WIDTH, Tool

BOX, SLIDE = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtJoint.mjJNT_SLIDE
FINGERS = ("finger_a", "finger_b")
FINGER_LENGTH, FINGER_THICKNESS, PAD_THICKNESS = 0.05, 0.01, 0.02  # m
FINGER_COLOUR = (0.6, 0.6, 0.62, 1)
OWN_BODIES = ("base_link", "tool", "pad", *FINGERS)  # a file's link of such a name has `_link` added to it


def add_arm(spec: mujoco.MjSpec, arm: Arm) -> list[mujoco.MjsBody]:
    """Add the bare chain, with neither masses nor shapes. Returns the base's body and then each link's."""
    bodies = [spec.worldbody.add_body(name=f"{arm.side}_base_link", pos=arm.base.position, quat=arm.base.wxyz)]
    for link in arm.model.links:
        name = f"{link.name}_link" if link.name in OWN_BODIES else link.name
        body = bodies[-1].add_body(name=f"{arm.side}_{name}", pos=link.origin.xyz, quat=link.origin.wxyz)
        body.explicitinertial, body.ipos = True, link.centre_of_mass
        body.add_joint(name=f"{arm.side}_{link.joint}")
        bodies.append(body)
    return bodies


def add_servo(spec: mujoco.MjSpec, joint: str, gain: float) -> None:
    """Add a velocity servo, named as its joint. `gain` is in N m s/rad, or in N s/m on a slide."""
    spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_velocity(kv=gain)


def add_tip(body: mujoco.MjsBody, arm: Arm, tool: Tool) -> mujoco.MjsFrame:
    """Add the site `SIDE_tip` to a body that has the last link's frame. Returns the tip's frame."""
    pose = arm.model.flange.pose @ tool.tip
    tip = body.add_frame(pos=pose.position, quat=pose.wxyz)
    tip.add_site(name=f"{arm.side}_tip")
    return tip


def add_pad(tip: mujoco.MjsFrame, side: str, tool: Tool, **joint: Any) -> mujoco.MjsBody:
    """Add a palm's pad, or what stands for closed fingers in planning, on a sliding joint."""
    face = (tool.fingers.width, 2 * FINGER_THICKNESS) if tool.has_fingers else (PAD_WIDTH, PAD_WIDTH)
    size = np.array([*face, PAD_THICKNESS]) / 2
    pad = tip.add_body(name=f"{side}_pad", pos=(0, 0, -size[2]))
    pad.add_joint(name=pad.name, type=SLIDE, **joint)
    pad.add_geom(name=pad.name, type=BOX, size=size, mass=1e-3, condim=4, rgba=(0.95, 0.8, 0.2, 1))
    return pad


def add_fingers(tip: mujoco.MjsFrame, side: str, tool: Tool) -> list[mujoco.MjsBody]:
    """Add two parallel fingers. Each one's first joint reads half the opening, and a second how far it is back."""
    size = np.array([tool.fingers.width, FINGER_THICKNESS, FINGER_LENGTH]) / 2
    fingers = []
    for name, sign in zip(FINGERS, (1, -1), strict=True):
        finger = tip.add_body(name=f"{side}_{name}")
        finger.add_joint(name=finger.name, type=SLIDE, axis=(0, sign, 0))
        if tool.fingers.arc:
            finger.add_joint(name=f"{finger.name}_arc", type=SLIDE, axis=(0, 0, -1))
        position = (0, sign * size[1], -size[2])
        finger.add_geom(name=finger.name, type=BOX, size=size, pos=position, mass=1e-3, rgba=FINGER_COLOUR)
        fingers.append(finger)
    return fingers

"""The look-ahead's refusals in words: the step, what is at fault, and what would help."""

import numpy as np

from prism_core.limits import Limits
from prism_core.robot.inverse import solutions
from prism_planner.guide.motion import Motion
from prism_planner.scene.scene import Scene


def collision(motion: Motion, mover: str, thing: str) -> str:
    """Of two things that `Margins.touch` has named."""
    advice = f"move {thing}, or the aim" if "`" in thing else "move the aim, or a base"
    return f"in {motion.label}, {mover} would touch {thing}: {advice}"


def no_route(motion: Motion, mover: str, thing: str) -> str:
    """The same, where both ends are clear."""
    return f"in {motion.label}, no route was found for {mover} past {thing}: clear the way, or start or aim elsewhere"


def swing(motion: Motion) -> str:
    """For a route that the search has had no time left to come back to."""
    return f"in {motion.label}, a wrist would have to swing round near its singularity: turn or move the aim"


def past_limit(motion: Motion, limits: Limits, joint: int) -> str:
    """On every turn."""
    return (
        f"in {motion.label}, {limits.joint_names[joint]} would leave its position limits "
        f"[{limits.lower[joint]:.2f}, {limits.upper[joint]:.2f}]: widen limits.position, or turn or move the aim"
    )


def out_of_reach(motion: Motion, scene: Scene, index: int) -> str:
    """For the arm `index`: at all, or from where it must come."""
    arm, tip = scene.robot.arms[index], motion.after.tools.pick(index)
    apart, where = tip.distance(arm.base), (np.round(tip.position, 3) + 0.0).tolist()
    if len(solutions(arm, tip @ scene.tools.each[index].tip.inverse())):
        why = "but with a joint on its limit" if motion.free else "without flipping its wrist or elbow"
        return f"in {motion.label}, the {arm.side} arm cannot get to {where} {why}: turn or move the aim"
    side = "nearer to" if apart > arm.model.reach / 2 else "further from"
    turning = "" if motion.any_rotation[index] else ", or turn it"
    return (
        f"in {motion.label}, {where} is out of the {arm.side} arm's reach, {apart:.2f} m from its base: "
        f"move the aim {side} that base{turning}"
    )

"""The shared cost terms with their default weights, and the sets in which phases use them."""

from collections.abc import Sequence
from dataclasses import replace

from prism_planner.costs import residuals
from prism_planner.costs.objective import Term, smooth, square

TOOLS = Term("tools", residuals.tool_position, smooth(0.01), weight=10)
POINTING = Term("pointing", residuals.tool_rotation, smooth(0.03), weight=3)
# Open fingers have a centimetre to spare, and by `TOOLS` alone a swing that wide costs little while they are far off.
CENTRED = Term("centred", residuals.off_axis, smooth(0.005), weight=30)
FUNNEL = Term("funnel", residuals.funnel, square(0.01), weight=60)
GOAL = Term("goal", residuals.subject_position, smooth(0.01), weight=10)
ATTITUDE = Term("attitude", residuals.subject_rotation, smooth(0.03), weight=3)
LEVEL = Term("level", residuals.tilt, smooth(0.02), weight=8)
UNDISTURBED = replace(GOAL, name="undisturbed", weight=20)
HANDS_OFF = Term("hands_off", residuals.hands_off, square(0.01), weight=15)

GRIP = Term("grip", residuals.grip_offset, smooth(0.001), weight=40)
TWIST = Term("twist", residuals.grip_twist, smooth(0.005), weight=10)
INTERNAL_FORCE = Term("internal_force", residuals.internal_force, square(10), weight=0.01)
RELATIVE_VELOCITY = Term("relative_velocity", residuals.relative_velocity, square(0.05), weight=0.5)
SLIP = Term("slip", residuals.slip, smooth(0.01), weight=8)

CLEARANCE = Term("clearance", residuals.clearance, square(0.01), weight=15)
POSTURE = Term("posture", residuals.posture, square(1), weight=0.02)
JOINTS = Term("joints", residuals.posture, smooth(0.03), weight=4)
SINGULARITY = Term("singularity", residuals.singularity, square(1), weight=2)
SPEED = Term("speed", residuals.speed, square(1), weight=0.5)
SMOOTHNESS = Term("smoothness", residuals.joint_acceleration, square(1), weight=0.05)
STILL = Term("still", residuals.joint_velocity, smooth(0.03), weight=5)
HEADROOM = Term("headroom", residuals.headroom, square(0.1), weight=2)
TOOL_HEADROOM = replace(HEADROOM, name="tool_headroom", residual=residuals.tool_headroom)

SHARED = tuple(each for each in list(globals().values()) if isinstance(each, Term))
# Against a drawer's rails, a tenth of a millimetre sideways is ten newtons. Lagging along them costs nothing.
ON_PATH = Term("on_path", residuals.off_path, smooth(0.0005), weight=100)

GENTLY = (SPEED, SMOOTHNESS, HEADROOM, TOOL_HEADROOM)
ALWAYS = (CLEARANCE, POSTURE, SINGULARITY, *GENTLY)
MOVE_TOOLS = (TOOLS, POINTING, *ALWAYS)
REACH = (*MOVE_TOOLS, UNDISTURBED, HANDS_OFF)
TOGETHER = (GRIP, TWIST, INTERNAL_FORCE, RELATIVE_VELOCITY)
# With no foam between the arms, a millimetre is tens of newtons.
RIGIDLY_TOGETHER = (replace(GRIP, weight=80), *TOGETHER[1:])


def brisk(costs: Sequence[Term]) -> tuple[Term, ...]:
    """For a long move. Near a contact so little weight on effort would chase the noise of the poses, and overshoot."""
    return tuple(replace(term, weight=0.4 * term.weight) if term in (SPEED, SMOOTHNESS) else term for term in costs)


# A route in joint space may cross singularities, as flipping an elbow does.
TRAVEL = brisk((JOINTS, HANDS_OFF, CLEARANCE, *GENTLY))

BETWEEN_PALMS = brisk((GOAL, ATTITUDE, SLIP, *TOGETHER, *ALWAYS))
# Unhurried, since speed costs precision between the grippers.
BETWEEN_GRIPPERS = (replace(GOAL, weight=6), replace(ATTITUDE, weight=1.8), LEVEL, *RIGIDLY_TOGETHER, *ALWAYS)

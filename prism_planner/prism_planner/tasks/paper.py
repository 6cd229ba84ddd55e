"""The paper's cost terms and thresholds for each task, with weights that suit `mppi`: `--preset paper`.

The paper has a pick and a move phase, and changes between them when the position and rotation costs fall below
thresholds. Its trays and cubes are placed at the grippers. Here they must be grasped, so `tray` and `handover` keep
their steps of grasping, under the paper's terms.
"""

from collections.abc import Sequence
from dataclasses import replace

from prism_planner.costs import residuals
from prism_planner.costs.objective import Term, smooth, square
from prism_planner.scene.poses import backed_off
from prism_planner.scene.state import State
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves
from prism_planner.tasks.phase import Aim, Phase

COLLISION = Term("collision", residuals.barrier, smooth(0.005), weight=100)
PAYLOAD_COLLISION = Term("payload_collision", residuals.subject_barrier, smooth(0.005), weight=300)
POSTURE = Term("posture", residuals.posture, square(1), weight=0.05)
RELATIVE_VELOCITY = Term("relative_velocity", residuals.relative_velocity, smooth(0.1), weight=3)
ALIGNMENT = Term("alignment", residuals.alignment, smooth(0.05), weight=25)
ORIENTATION = Term("orientation", residuals.tool_rotation, smooth(0.2), weight=10)
DISTANCE = Term("distance", residuals.separation, smooth(0.02), weight=50)
TO_OBJECT = Term("to_object", residuals.midpoint, smooth(0.01), weight=30)
TO_TARGET = Term("to_target", residuals.subject_position, smooth(0.01), weight=30)
CONTACTS = Term("contacts", residuals.tool_position, smooth(0.01), weight=20)
OBJECT_ORIENTATION = Term("object_orientation", residuals.subject_rotation, smooth(0.1), weight=12)
COUPLING = Term("coupling", residuals.coupling, smooth(0.001), weight=60)

SHARED = (COLLISION, POSTURE)
PICK_GAP = 0.02  # m between each palm and the payload, from which they press on it


def ball(grasps: moves.Poses) -> list[Phase]:
    """The paper's two phases, for palms at `grasps`."""
    palms = (*SHARED, RELATIVE_VELOCITY, ALIGNMENT, ORIENTATION, DISTANCE)
    return _pick_and_move(grasps, (*palms, PAYLOAD_COLLISION, TO_OBJECT), (*palms, TO_TARGET))


def box(grasps: moves.Poses) -> list[Phase]:
    """The same for a box, whose rotation counts."""
    palms = (*SHARED, RELATIVE_VELOCITY, ORIENTATION, DISTANCE)
    return _pick_and_move(
        grasps, (*palms, PAYLOAD_COLLISION, CONTACTS), (*palms, ALIGNMENT, TO_TARGET, OBJECT_ORIENTATION)
    )


def tray(phases: Sequence[Phase]) -> list[Phase]:
    """The task's own phases, under the paper's terms."""
    pick = (*SHARED, CONTACTS, ORIENTATION, ALIGNMENT, DISTANCE)
    move = (*SHARED, RELATIVE_VELOCITY, ORIENTATION, DISTANCE, COUPLING, TO_TARGET, OBJECT_ORIENTATION)
    return [_under(move if phase.name in ("settle", "carry") else pick, phase) for phase in phases]


def handover(phases: Sequence[Phase]) -> list[Phase]:
    """The same for a handover."""
    each = (*SHARED, CONTACTS, ORIENTATION)
    return [_under((*each, RELATIVE_VELOCITY) if phase.name == "settle" else each, phase) for phase in phases]


def _under(terms: Sequence[Term], phase: Phase) -> Phase:
    """The paper has no `funnel`, so a route ends before its run-in, and the next phase does that."""
    return replace(phase, terms=terms, aim=(lambda now: phase.aim(now).before_run_in()) if phase.guided else phase.aim)


def _pick_and_move(grasps: moves.Poses, pick: Sequence[Term], move: Sequence[Term]) -> list[Phase]:
    def beside(now: State) -> Aim:
        return Aim(backed_off(grasps(now), PICK_GAP))

    touching = [term for term in pick if term is not PAYLOAD_COLLISION]
    return [
        Phase("pick", pick, beside, when.tools_within(0.02, 0.15), guided=True),
        # Until the palms feel the object it follows no rollout, so only the pick's terms can keep them on it.
        Phase("pick", touching, lambda now: Aim(payload=now.payload), when.held_by_both),
        moves.carry("move", lambda now: now.goal, move, when.payload_within(0.025, 0.09)),
    ]

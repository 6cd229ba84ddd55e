"""All that a task file needs, under one name. docs/writing-a-task.md shows it in use."""

from prism_core.pose import Pose
from prism_core.robot.tools import HAND_E, PALM, ROBOTIQ_2F85
from prism_planner.costs import terms
from prism_planner.costs.objective import Term, smooth, square
from prism_planner.scene.objects import Body as Payload
from prism_planner.scene.objects import box, sphere
from prism_planner.scene.poses import backed_off, downward, facing, pointing, pressing
from prism_planner.scene.state import Choice, State
from prism_planner.scene.state import State as Situation
from prism_planner.scene.truth import Truth
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves
from prism_planner.tasks.parameters import Material, Parameters
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.steps import writing as steps
from prism_planner.tasks.task import Region, Task

__all__ = ["HAND_E", "PALM", "ROBOTIQ_2F85", "Aim", "Material", "Parameters", "Payload", "Phase", "Pose", "Region"]
__all__ += [
    "Choice",
    "Situation",
    "State",
    "Task",
    "Term",
    "Truth",
    "backed_off",
    "box",
    "downward",
    "facing",
    "moves",
    "pointing",
]
__all__ += ["pressing", "smooth", "sphere", "square", "steps", "terms", "when"]

"""All that a task file needs, under one name. docs/writing-a-task.md shows it in use."""

from prism_core.pose import Pose
from prism_core.tools import HAND_E, PALM, ROBOTIQ_2F85
from prism_planner.estimate.situation import Situation
from prism_planner.optimize.objective import Term, smooth, square
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves, terms
from prism_planner.tasks.parameters import Material, Parameters
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.task import Region, Task, Truth
from prism_planner.world.poses import backed_off, downward, facing, pointing, pressing
from prism_planner.world.scene import Payload, box, sphere

__all__ = ["HAND_E", "PALM", "ROBOTIQ_2F85", "Aim", "Material", "Parameters", "Payload", "Phase", "Pose", "Region"]
__all__ += ["Situation", "Task", "Term", "Truth", "backed_off", "box", "downward", "facing", "moves", "pointing"]
__all__ += ["pressing", "smooth", "sphere", "square", "terms", "when"]

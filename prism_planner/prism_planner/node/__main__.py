"""python -m prism_planner.node"""

from prism_planner.node.server import main

main()

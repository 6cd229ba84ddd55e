"""The simulated world: the plant, its sensors and its judge, and the loop that runs a planner on them."""

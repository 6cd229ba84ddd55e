"""Ways round obstacles, from the geometry of the scene."""

"""Arms as data: their chains, limits, inertias and collision shapes, the UR catalogue, and tools."""

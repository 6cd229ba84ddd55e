"""Arms, objects and fixtures as named entities, their state, and their MuJoCo specification."""

"""The steps of a step file: what each asks, the ways to do it, and how it is judged."""

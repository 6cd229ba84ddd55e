"""The one settings schema, for the CLI and the nodes alike. docs/settings.md describes each key."""

from prism_core.settings.sections import Settings

__all__ = ["Settings"]

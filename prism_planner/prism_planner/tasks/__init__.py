"""The task API, the shared cost terms, and one file a task."""

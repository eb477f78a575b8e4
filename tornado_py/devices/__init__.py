"""The things that run tasks."""

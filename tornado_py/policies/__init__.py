"""Decisions about where tasks run. They do no I/O and read no clocks."""

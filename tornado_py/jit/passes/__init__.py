"""Analyses and rewrites of the IR, one per file. `jit.pipeline` puts them in order."""

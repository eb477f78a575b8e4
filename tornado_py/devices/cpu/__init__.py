"""Processor cores: the worker pool, and the way into compiled code."""

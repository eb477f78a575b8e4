"""Fits board descriptions to measurements."""

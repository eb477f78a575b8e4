"""Errors and plain data types. Imports nothing else of the package."""

"""The decorators and classes that users call."""

"""Boards that exist only as descriptions. Tasks run on the host, and models say what they cost."""

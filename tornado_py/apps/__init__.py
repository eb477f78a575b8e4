"""Applications written on the public API alone."""

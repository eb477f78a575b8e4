"""The compiler: Python source to IR, analyses, and code for each kind of device."""

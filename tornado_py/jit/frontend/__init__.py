"""Python source and example arguments in, typed IR out."""

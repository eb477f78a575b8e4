"""Printers of LLVM and OpenCL C, and the step from LLVM to machine code."""

"""Printers of LLVM, OpenCL C and CUDA C++, and the step from LLVM to machine code."""

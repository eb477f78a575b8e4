"""What OpenCL and CUDA devices share: all but their drivers."""

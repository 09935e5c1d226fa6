"""Kernel functions, and kernels that are read tile by tile."""

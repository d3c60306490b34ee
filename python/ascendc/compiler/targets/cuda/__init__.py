"""Building kernels for the cuda engine."""

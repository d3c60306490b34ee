"""Loading built kernels, and launching them from Python. Internal: the public entry point is `ascendc.load`."""

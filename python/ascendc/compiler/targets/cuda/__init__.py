"""Builds kernels for the cuda engine. Start with image.py, and with the engine's threads.h for the modes."""

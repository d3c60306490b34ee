"""Replaces patterns of ATen ops by single kernels. Torch's matcher is slow to import, so it is loaded on first use."""

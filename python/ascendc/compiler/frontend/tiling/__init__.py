"""Connecting an operator-project kernel to the structs of its tiling data."""

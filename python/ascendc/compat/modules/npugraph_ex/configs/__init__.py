"""npugraph_ex's settings."""

"""Runs an op's Python on symbolic arguments, along every path, and records what it computes."""

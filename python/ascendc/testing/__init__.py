"""Tests and times ops, and repeats the calls that the accuracy check saved."""

from ascendc.library._platform import override_platform
from ascendc.testing._benchmark import benchmark
from ascendc.testing._check_op import check_op, find_ops
from ascendc.testing._reproduce import reproduce

__all__ = ["benchmark", "check_op", "find_ops", "override_platform", "reproduce"]

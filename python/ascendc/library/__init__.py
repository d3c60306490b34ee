"""What an op's author calls: `load`, `op`, `check`, `platform` and `workspace`. Use them as `ascendc.<name>`."""

from ascendc.library._checking import check
from ascendc.library._declaration import op
from ascendc.library._loading import load
from ascendc.library._platform import platform, workspace

__all__ = ["check", "load", "op", "platform", "workspace"]

"""What an op's author calls: `load`, `op`, `platform` and `workspace`. Use them as `ascendc.<name>`."""

from ascendc.library._declaration import op
from ascendc.library._loading import load
from ascendc.library._platform import platform, workspace

__all__ = ["load", "op", "platform", "workspace"]

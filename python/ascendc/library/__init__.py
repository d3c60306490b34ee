"""What an op's author calls: `load`, `load_project`, `op`, `check`, `platform`, `matmul_tiling` and `workspace`."""

from ascendc.library._checking import check
from ascendc.library._declaration import op
from ascendc.library._loading import load
from ascendc.library._matmul_tiling import matmul_tiling
from ascendc.library._platform import platform, workspace
from ascendc.library._project import load_project

__all__ = ["check", "load", "load_project", "matmul_tiling", "op", "platform", "workspace"]

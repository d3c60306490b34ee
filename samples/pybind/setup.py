"""Builds the extension with `bisheng`, as on a machine with a card."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# -E lets Python see the installed packages even from pip's isolated build.
PYTHON = [sys.executable, "-E"]
FIND_TORCH = """
import importlib.util, json, torch
specs = filter(None, map(importlib.util.find_spec, ["torch", "torch_npu"]))
print(json.dumps([[spec.submodule_search_locations[0] for spec in specs], torch.compiled_with_cxx11_abi()]))
"""


class BuildWithBisheng(build_ext):
    def build_extension(self, extension):
        packages, cxx11_abi = json.loads(subprocess.check_output([*PYTHON, "-c", FIND_TORCH]).splitlines()[-1])
        output = Path(self.get_ext_fullpath(extension.name))
        output.parent.mkdir(parents=True, exist_ok=True)
        bisheng = ["bisheng"] if shutil.which("bisheng") else [*PYTHON, "-m", "ascendc.cli", "cc"]
        command = [
            *(*bisheng, "-x", "asc", "--npu-arch=dav-2201", "-shared", "-fPIC", "-std=c++17"),
            f"-D_GLIBCXX_USE_CXX11_ABI={int(cxx11_abi)}",
            f"-I{sysconfig.get_path('include')}",
            f"-I{packages[0]}/include/torch/csrc/api/include",
            *(flag for package in packages for flag in (f"-I{package}/include", f"-L{package}/lib")),
            *(*extension.sources, "-o", str(output)),
            *("-ltorch_npu", "-ltorch_python", "-ltorch", "-ltorch_cpu", "-lc10"),
        ]
        subprocess.run(command, check=True)


setup(
    ext_modules=[Extension("op_extension", ["op_extension.asc"])],
    cmdclass={"build_ext": BuildWithBisheng},
    packages=[],
)

"""The recipe for the bridge, the one part of the SDK that depends on torch's ABI."""

import platform
from pathlib import Path

from ascendc._paths import CSRC
from ascendc.compiler.build import toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.build.torch_build import Torch

_SOURCES = CSRC / "bridge"


def recipe(torch: Torch, runtime_dir: Path) -> Recipe:
    flags = ["-O2", "-fPIC", "-fvisibility=hidden", "-DNDEBUG"]

    def build(scratch: Path) -> BuildOutput:
        # One translation unit, since parsing torch's headers is most of the time.
        unity, library = scratch / "bridge.cpp", scratch / "bridge.so"
        sources = sorted(source.relative_to(_SOURCES) for source in _SOURCES.rglob("*.cpp"))
        unity.write_text("".join(f'#include "{source}"\n' for source in sources))
        includes = ["-iquote", str(_SOURCES), f"-I{toolchain.RUNTIME_INCLUDE}"]
        arguments = [*torch.compile_flags, *flags, *includes, str(unity), *torch.link_flags(runtime_dir)]
        toolchain.run_compiler([*arguments, "-o", library], f"The bridge to torch {torch.version}", scratch)
        return BuildOutput(library)

    identity = [torch.stamp, platform.machine(), flags, toolchain.digest_of_tree(_SOURCES, toolchain.RUNTIME_INCLUDE)]
    return Recipe(identity, _SOURCES, build, f"building the npu device for torch {torch.version} (once, about 30 s)")

"""Describes an installation of torch, and gives the flags that build against it."""

import warnings
from dataclasses import dataclass
from pathlib import Path

_OLDEST, _NEWEST = (2, 10), (2, 16)
_LIBRARIES = ("-ltorch_python", "-ltorch_cpu", "-lc10", "-lascendc_runtime")


@dataclass(frozen=True)
class Torch:
    root: str
    version: str
    git_version: str
    cxx11_abi: bool

    @classmethod
    def imported(cls) -> "Torch":
        import torch

        root = Path(torch.__file__).parent
        return cls(str(root), str(torch.__version__), torch.version.git_version, torch.compiled_with_cxx11_abi())

    def check_supported(self) -> None:
        release = tuple(int(part) for part in self.version.split(".")[:2])
        supported = "ascendc-ops supports torch {}.{} to {}.{}".format(*_OLDEST, *_NEWEST)
        if release < _OLDEST:
            raise RuntimeError(f"{supported}, but {self.version} is installed. Upgrade torch.")
        if release > _NEWEST:
            warnings.warn(f"{supported}, and has not been tested with {self.version}.", stacklevel=2)

    @property
    def stamp(self) -> list[str]:
        """Identifies torch's ABI. Code that was built for one stamp must be rebuilt for any other."""
        return [self.version, self.git_version, str(self.cxx11_abi)]

    @property
    def compile_flags(self) -> list[str]:
        include = Path(self.root, "include")
        return [
            "-std=c++20",
            f"-D_GLIBCXX_USE_CXX11_ABI={int(self.cxx11_abi)}",
            *("-isystem", str(include), "-isystem", str(include / "torch/csrc/api/include")),
        ]

    def link_flags(self, runtime_dir: Path) -> list[str]:
        # No rpath: torch and the runtime are always loaded first.
        return ["-shared", f"-L{self.root}/lib", f"-L{runtime_dir}", *_LIBRARIES]


def cuda_release() -> str | None:
    """Returns the major version of CUDA that the installed torch was built for, if any."""
    import torch

    return torch.version.cuda and torch.version.cuda.partition(".")[0]

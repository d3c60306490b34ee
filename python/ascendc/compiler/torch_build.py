"""What building against one installation of torch takes."""

from dataclasses import dataclass
from pathlib import Path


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

    @property
    def stamp(self) -> list[str]:
        """Code built under one stamp runs under no other."""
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
        return [
            "-shared",
            f"-L{Path(self.root, 'lib')}",
            f"-L{runtime_dir}",
            "-ltorch_cpu",
            "-lc10",
            "-lascendc_runtime",
        ]

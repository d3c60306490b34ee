"""The options that a project gives its kernels with add_ops_compile_options. Only -I, -D and auto-sync matter here."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

CHIP = "ascend910b"  # The name that builds have for the Atlas A2.


@dataclass
class KernelOptions:
    include_dirs: list[Path] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)


def parse(words: Iterable[str], folder: Path) -> KernelOptions:
    """A relative include folder is taken from `folder`."""
    options, remaining = KernelOptions(), iter(words)
    for word in remaining:
        value = next(remaining, "") if word in ("-I", "-D") else word[2:]
        if word.startswith("-I") and (folder / value).is_dir():
            options.include_dirs.append((folder / value).resolve())
        elif word.startswith("-D"):
            name, equals, text = value.partition("=")
            options.defines[name] = text if equals else "1"
        elif word.partition("=")[0] == "--cce-auto-sync":
            options.defines["ASCENDC_AUTO_SYNC"] = str(int(not word.endswith("=off")))
    return options

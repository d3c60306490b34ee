"""The options that a project gives its kernels with add_ops_compile_options. Only -I, -D and auto-sync matter here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.frontend.unit import Unit


@dataclass
class KernelOptions:
    include_dirs: list[Path] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    only_for: str | None = None  # The family of chips, if the other has other options.


def joined(words: Iterable[str]) -> Iterator[str]:
    """Makes one word of each option and its value."""
    remaining = iter(words)
    return (word + next(remaining, "") if word in ("-I", "-D") else word for word in remaining)


def parse(words: Iterable[str], file: Path) -> KernelOptions:
    """`file` is where the options are written. A relative include folder starts from there."""
    options = KernelOptions()
    for word in joined(words):
        name, equals, value = word.partition("=")
        if word.startswith("-I") and (file.parent / word[2:]).is_dir():
            options.include_dirs.append((file.parent / word[2:]).resolve())
        elif word.startswith("-D"):
            options.defines[name[2:]] = value if equals else "1"
        elif name == "--cce-auto-sync":
            options.defines["ASCENDC_AUTO_SYNC"] = str(int(value != "off"))
    try:
        Unit(file, options.defines)
    except ValueError as error:
        raise BuildError(f"{file} has a wrong -D among its compile options. {error}") from None
    return options

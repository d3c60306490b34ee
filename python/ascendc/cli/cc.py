"""Compile AscendC sources, taking the options of the vendor's `bisheng`."""

from importlib import metadata

from ascendc import _runtime
from ascendc._errors import BuildError
from ascendc.compiler.toolkit import driver

_USAGE = """usage: ascendc cc [-x asc] [--npu-arch=dav-2201] [g++ options] SOURCE... -o OUTPUT

A source is AscendC if it ends in .asc, follows -x asc, or holds kernels or launches.
With -g and no -O, gdb can step through kernels."""


def main(words: list[str]) -> int:
    if words in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    if words in (["-v"], ["--version"]):
        print(f"ascendc cc {metadata.version('ascendc-ops')}, standing in for bisheng")
        return 0
    try:
        _runtime.initialize()
    except RuntimeError as error:
        raise BuildError(str(error)) from None
    return driver.run(words)

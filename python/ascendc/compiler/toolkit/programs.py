"""The toolkit's programs and the scripts that a shell sources, all of which start the `ascendc` command."""

import shlex
from pathlib import Path

from ascendc import _paths
from ascendc.compiler.build import cache

# Each program's path in the toolkit, and the module of ascendc.cli whose `main(words)` does its work.
# Programs in bin/ are on PATH.
PROGRAMS = {
    "bin/bisheng": "cc",
    "bin/msopgen": "programs.msopgen",
    "bin/npu-smi": "programs.npu_smi",
    "bin/opc": "programs.opc",
    "compiler/ccec_compiler/bin/bisheng": "cc",
    "python/site-packages/bin/msopgen": "programs.msopgen",
    "toolkit/tools/opbuild/op_build": "programs.op_build",
    "tools/opbuild/op_build": "programs.op_build",
}
_ENVIRONMENT_SCRIPTS = ("set_env.sh", "bin/setenv.bash")


def command(*words: str) -> str:
    """Returns a shell command that runs `ascendc` with this Python."""
    return shlex.join([*_paths.COMMAND, *words])


def write(root: Path) -> None:
    for path, module in PROGRAMS.items():
        _write_script(root / path, f'exec {command("--program", module)} "$@"')
    # The cache is named so that any shell gets this toolkit. `false` passes a failure on to that shell.
    print_variables = f"ASCENDC_CACHE={shlex.quote(str(cache.root()))} {command('env')}"
    for path in _ENVIRONMENT_SCRIPTS:
        _write_script(root / path, f'eval "$({print_variables} || echo false)"')


def _write_script(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n", encoding="utf-8", errors="surrogateescape")
    path.chmod(0o700)

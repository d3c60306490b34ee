"""Build an operator project, and install it as a vendor folder."""

import shlex
import sys
from pathlib import Path

from ascendc import _runtime
from ascendc.compiler.projects import all_kernels, build, vendor_folder


def main(path: Path, prefix: Path | None, include_dirs: list[Path], defines: list[str]) -> int | str:
    macros = {name: value if equals else "1" for name, equals, value in (define.partition("=") for define in defines)}
    prefix = (prefix or path / "build_out" / "vendors" / "customize").resolve()
    try:
        _runtime.initialize()
        project = build.build(path.resolve(), [folder.resolve() for folder in include_dirs], macros)
    except (ValueError, RuntimeError) as failure:
        return f"ascendc: {failure}"
    all_kernels.build_all(project)
    project.require_an_op()
    vendor_folder.install(project, prefix)
    for error in project.errors():
        print(f"ascendc: {error}\n", file=sys.stderr)
    print(f"Installed {', '.join(project.ops)}. To let a binding find {'it' if len(project.ops) == 1 else 'them'}:")
    print(f"export ASCEND_CUSTOM_OPP_PATH={shlex.quote(str(prefix))}")
    if project.failed_ops:
        return f"ascendc: these ops did not build, and calling one gives its error: {', '.join(project.failed_ops)}."
    return 1 if project.other_errors else 0

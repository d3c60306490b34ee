"""Build an operator project, and install it as a vendor folder."""

import os
import shlex
import sys
from pathlib import Path

from ascendc import _runtime
from ascendc.compiler.projects import all_kernels, build, presets, vendor_folder
from ascendc.compiler.toolkit import installer as run_file


def main(
    path: Path, prefix: Path | None, include_dirs: list[Path], defines: list[str], *, installer: bool
) -> int | str:
    macros = {name: value if equals else "1" for name, equals, value in (define.partition("=") for define in defines)}
    vendor = presets.vendor_name(path)
    prefix = (prefix or path / "build_out" / "vendors" / vendor).resolve()
    if package := path / "build_out" / run_file.file_name() if installer else None:
        package.unlink(missing_ok=True)  # After a failure, a script must not install an earlier build.
    if problem := _problem_with(prefix, include_dirs):
        return f"ascendc: {problem}"
    try:
        _runtime.initialize()
        project = build.build(path.resolve(), [folder.resolve() for folder in include_dirs], macros)
    except (ValueError, RuntimeError) as failure:
        return f"ascendc: {failure}"
    all_kernels.build_all(project)
    project.require_an_op()
    removed = [op for op in vendor_folder.ops_in(prefix) if op not in {*project.ops, *project.failed_ops}]
    vendor_folder.install(project, prefix)
    if removed:
        print(
            f"ascendc: removed {', '.join(removed)} from {prefix}, since a vendor folder holds one project's ops. To "
            "keep the ops of two projects, give each its own --prefix.",
            file=sys.stderr,
        )
    for error in project.errors():
        print(f"ascendc: {error}\n", file=sys.stderr)
    if package:
        if project.errors():
            return "ascendc: the project did not build, so there is no installer."
        run_file.write(project, vendor, package)
        print(f"Built {', '.join(project.ops)}. To install the package, run {shlex.quote(str(package.resolve()))}")
        return 0
    print(f"Installed {', '.join(project.ops)}. To let a binding find {'it' if len(project.ops) == 1 else 'them'}:")
    print(f"export ASCEND_CUSTOM_OPP_PATH={shlex.quote(str(prefix))}")
    if project.failed_ops:
        return f"ascendc: these ops did not build, and calling one gives its error: {', '.join(project.failed_ops)}."
    return 1 if project.other_errors else 0


def _problem_with(prefix: Path, include_dirs: list[Path]) -> str | None:
    """These are checked first, since the build may take minutes."""
    if missing := [folder for folder in include_dirs if not folder.is_dir()]:
        return f"{missing[0]}, given with -I, is not a folder."
    if not (existing := next(folder for folder in (prefix, *prefix.parents) if folder.exists())).is_dir():
        return f"{existing} is not a folder, so the ops cannot be installed there. Name another with --prefix."
    if os.pathsep in str(prefix):
        return f"ASCEND_CUSTOM_OPP_PATH cannot name {prefix}, which has a colon. Name another folder with --prefix."
    return None

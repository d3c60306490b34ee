"""`ascendc.load_project`, which builds an operator project and makes its ops callable."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ascendc import _runtime, _startup, engines
from ascendc._errors import BuildError
from ascendc.compiler.projects import build, vendor_folder
from ascendc.library._loading import StrPath, include_folders, macro_texts
from ascendc.library._project_op import ProjectOp

_SEARCH_PATH = "ASCEND_CUSTOM_OPP_PATH"
_vendor_folders: dict[Path, str] = {}  # The latest of each project.


def load_project(
    folder: StrPath, *, defines: Mapping[str, object] | None = None, include_dirs: Iterable[StrPath] = ()
) -> "Project":
    """Builds the `op_host/` and `op_kernel/` sources under `folder`, or finds them in the cache.

    Each op is an attribute of the result, and from then on a binding in this process finds its aclnn functions. A
    kernel is built on first use. An op that does not build raises `BuildError` on use, or at once if none builds.
    """
    _startup.bring_up()
    if not engines.current().owns_device:
        raise NotImplementedError(
            "On the ascend engine, build and install an operator project with the vendor's toolkit."
        )
    built = build.build(Path(folder).resolve(), include_folders(include_dirs), macro_texts(defines))
    built.require_an_op()
    if built.failed_ops:
        print(
            f"ascendc: these ops did not build, and using one says why: {', '.join(built.failed_ops)}.", file=sys.stderr
        )
    for error in built.other_errors:
        print(f"ascendc: {error}", file=sys.stderr)
    project = Project(built, vendor_folder.in_cache(built))
    _put_on_search_path(built.folder, str(project.vendor_folder))
    return project


class Project:
    """A loaded operator project. Call an op as `project.AddCustom(x, y)`."""

    def __init__(self, built: build.BuiltProject, folder: Path) -> None:
        self.vendor_folder = folder  # Its op_api/include has the header of each op's aclnn functions.
        self._built = built
        library = _runtime.Project(os.fsencode((folder / vendor_folder.LIBRARY).resolve()))
        self.ops = {name: ProjectOp(op, library) for name, op in built.ops.items()}
        self.__dict__.update(self.ops)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if error := self._built.failed_ops.get(name):
            raise BuildError(f"{name} did not build. {error}")
        raise AttributeError(
            f"There is no op named {name!r} in {self._built.folder}. Its ops are: {', '.join(self.ops)}."
        )

    def __repr__(self) -> str:
        return f"<operator project {self._built.folder}: {', '.join(self.ops)}>"


def _put_on_search_path(project: Path, folder: str) -> None:
    """Most bindings carry their own search, which reads this variable when the binding is loaded."""
    outdated, _vendor_folders[project] = _vendor_folders.get(project), folder
    others = [
        entry for entry in os.environ.get(_SEARCH_PATH, "").split(os.pathsep) if entry not in ("", outdated, folder)
    ]
    os.environ[_SEARCH_PATH] = os.pathsep.join([folder, *others])

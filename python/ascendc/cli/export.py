"""Write an op as an operator project that the vendor's toolkit can build without this SDK."""

from pathlib import Path

from rich.console import Console

from ascendc.export.interface import ExportError
from ascendc.export.translation import Translation
from ascendc.export.writing import project
from ascendc.library import _folders, _platform
from ascendc.library._declaration import Op
from ascendc.testing._report import explain


def main(path: Path, op: str, to: Path) -> int | str:
    try:
        _require_room(to)
        with Console(stderr=True, markup=False).status(f"Tracing {op}"):
            reads = _platform.read_count()
            declared, folder = _find(path, op)
            has_read_platform = _platform.read_count() != reads
            if (folder / "op_host").is_dir():
                raise ExportError(f"{folder} is an operator project already. Copy its op_host/ and op_kernel/.")
            translation = Translation(declared)
            if has_read_platform:
                translation.notes.append(
                    "ascendc.platform() was called while the ops were imported. Whatever the op kept from that call is "
                    "a constant in the project, and may not suit the chip. Call it in the launch function."
                )
            files = project.files(translation)
    except ExportError as error:
        return f"ascendc export: {error} Nothing was written."
    for name, text in files.items():
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        with (to / name).open("x", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
    print(
        f"Wrote {declared.name} to {to} as the op {translation.interface.type_name}. Its README says how to build it."
    )
    for title, text in project.remarks(translation).items():
        print(f"\n{title}:\n{text}")
    return 0


def _require_room(target: Path) -> None:
    if (target.exists() or target.is_symlink()) and (not target.is_dir() or any(target.iterdir())):
        raise ExportError(f"{target} exists, and is not an empty folder. Choose another, or move it.")


def _find(path: Path, name: str) -> tuple[Op, Path]:
    folders = _folders.find_op_folders(path)
    ops, problems = dict[str, tuple[Op, Path]](), []
    for folder in folders:
        try:
            ops |= {op.name: (op, folder) for op in _folders.load_op_folder(folder)}
        except Exception as error:
            problems.append(f"{folder / 'op.py'} did not load. {explain(error)}\n")
    matches = [known for known in ops if name in (known, known.rpartition("::")[2])]
    if len(matches) > 1:
        raise ExportError(f"Several ops are named {name!r}. Give one of: {', '.join(matches)}.")
    if matches:
        return ops[matches[0]]
    if not folders:
        raise ExportError(f"No op was found: {path.absolute()} has no ops/*/op.py. Name a project, or an op's folder.")
    raise ExportError(f"{''.join(problems)}There is no op named {name!r}. The ops are: {', '.join(ops) or 'none'}.")

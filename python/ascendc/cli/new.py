"""Start a project from a sample or, inside a project, add one more op."""

import builtins
import keyword
import re
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from ascendc._paths import SAMPLES
from ascendc._user_code import OUR_PACKAGES

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# Each sample's name for its project, and for its op.
SAMPLE_NAMES = {
    "elementwise": ("elementwise_sample", "scale"),
    "reduction": ("reduction_sample", "sum_squares"),
    "inplace": ("inplace_sample", "add_into"),
    "matmul": ("matmul_sample", "gemm"),
    "op_project": ("op_project_sample", "leaky_clip"),
    "pybind": ("op_extension", None),
    "torch_library": ("torch_library_sample", "negate"),
}
_BUILD_LEFTOVERS = re.compile(r"__pycache__|\.pytest_cache|build(_out)?|.*\.egg-info")
_TAKEN_PROJECT_NAMES = {  # Modules that the SDK and torch import, and attributes that torch.ops has already.
    *OUR_PACKAGES,
    *sys.stdlib_module_names,
    *("ascendc_ops", "torch", "numpy", "pytest", "pip", "setuptools", "expecttest", "filelock", "fsspec", "jinja2"),
    *("mpmath", "networkx", "platformdirs", "rich", "sympy", "tomli", "wrapt"),
    *("aten", "prim", "prims", "npu", "higher_order", "import_module", "load_library", "loaded_libraries"),
}
_GLOBALS_OF_AN_OP = {"ascendc", "kernels", "math", "project", "torch", "Path", *dir(builtins)}


def main(dir: Path, sample: str, op: str | None) -> int:
    target = dir.resolve()
    if project := next(filter(_package_of, (target, *target.parents)), None):
        # Inside a project, a folder that does not exist yet names the op.
        if not target.exists() and target.parent not in (Path.cwd(), project, project / "ops"):
            _refuse(f"{target} is inside the project {project}, whose ops go in ops/. Use --op NAME.")
        folder = _add_op(project, sample, op or (None if target.exists() else target.name))
        print(f"Added {folder}.\nNext: ascendc test {shlex.quote(str(folder))}")
        return 0
    _check_name(target.name, "project")
    if target.name in _TAKEN_PROJECT_NAMES:
        _refuse(f"a module or namespace named {target.name!r} exists already. Choose another project name.")
    _copy(SAMPLES / sample, target, _renames(sample, target.name, op))
    print(f"Created {dir}. Its README says how to test and install it.")
    if (target / "ops").is_dir():
        print(f"Next: cd {shlex.quote(str(dir))} && ascendc test")
    return 0


def _refuse(reason: str) -> NoReturn:
    sys.exit(f"ascendc new: {reason} Nothing was written.")


def _package_of(folder: Path) -> str | None:
    """Returns the name that a project installs its ops folder under, if `folder` is such a project."""
    settings = folder / "pyproject.toml"
    if not (settings.is_file() and (folder / "ops" / "__init__.py").is_file()):
        return None
    try:
        tables = tomllib.loads(settings.read_text(encoding="utf-8-sig", errors="replace"))
    except tomllib.TOMLDecodeError as error:
        _refuse(f"{settings} is not valid TOML: {error}. Correct it.")
    match tables:
        case {"project": {"name": str(name)}} | {"tool": {"poetry": {"name": str(name)}}}:
            return re.sub(r"[.-]", "_", name)
    return None


def _add_op(project: Path, sample: str, op: str | None) -> Path:
    sample_op = SAMPLE_NAMES[sample][1] or ""
    if not (source := SAMPLES / sample / "ops" / sample_op).is_dir():
        _refuse(f"the {sample} sample is a whole project, and {project} is one already. Run this outside it.")
    folder = project / "ops" / (op or sample_op)
    renames = _renames(sample, _package_of(project) or "", op)
    if folder.exists():
        _refuse(f"{folder} exists already. Name the new op with --op.")
    _copy(source, folder, renames)
    return folder


def _renames(sample: str, project: str, op: str | None) -> dict[str, str]:
    sample_project, sample_op = SAMPLE_NAMES[sample]
    if op is None:
        return {sample_project: project}
    if sample_op is None:
        _refuse(f"the {sample} sample has two functions and declares no op. Leave out --op.")
    _check_name(op, "op")
    if op == "name":
        _refuse("torch.ops keeps the attribute 'name' for itself. Choose another op name.")
    renames = {sample_project: project, sample_op: op}
    if sample == "op_project":  # Its host code spells the op in CamelCase, and that spelling names the kernel.
        from ascendc.compiler.projects.layout import camel_case, snake_case  # Every command imports this module.

        kernel = {use.format(sample_op): use.format(snake_case(camel_case(op))) for use in ("{}.cpp", "void {}")}
        renames = kernel | renames | {camel_case(sample_op) + end: camel_case(op) + end for end in ("", "TilingData")}
    if op in _GLOBALS_OF_AN_OP:  # An op may be called `sum`, but its function must not hide the builtin.
        uses = ("def {}", "@{}", "\n{}.register_autograd")
        renames |= {use.format(sample_op): use.format(f"{op}_op") for use in uses}
    return renames


def _check_name(name: str, kind: str) -> None:
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII) or keyword.iskeyword(name):
        suggestion = re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_")
        if not suggestion[:1].isalpha() or keyword.iskeyword(suggestion):
            suggestion = f"my_{suggestion or kind}"
        _refuse(
            f"{name!r} is not a valid identifier, so it cannot name the {kind}. Use letters, digits and inner "
            f"underscores, as in {suggestion!r}."
        )


def _copy(source: Path, target: Path, renames: dict[str, str]) -> None:
    # An underscore ends a word too, so that `scale_kernel` follows `scale`.
    words = (rf"(?<![A-Za-z0-9_]){re.escape(old)}" if old[0].isalpha() else re.escape(old) for old in renames)
    pattern = re.compile(rf"(?:{'|'.join(words)})(?![A-Za-z0-9])")

    def renamed(text: str) -> str:
        return pattern.sub(lambda match: renames[match[0]], text)

    originals = [file.relative_to(source) for file in sorted(source.rglob("*")) if file.is_file()]
    files = {
        target / renamed(str(file)): renamed((source / file).read_text(encoding="utf-8"))
        for file in originals
        if not any(map(_BUILD_LEFTOVERS.fullmatch, file.parts))
    }
    for path in files:
        is_under_a_file = any(parent.exists() and not parent.is_dir() for parent in path.parents)
        if path.exists() or path.is_symlink() or is_under_a_file:
            _refuse(f"{path} is in the way. Choose another folder, or move it.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)

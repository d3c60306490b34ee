"""The compiler driver: `bisheng`'s command line, carried out with the system's C++ compiler."""

import itertools
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ascendc import _paths, _runtime
from ascendc._errors import BuildError
from ascendc.compiler.build import processes, toolchain
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend.cube_half import CubeHalf
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.outline import outline
from ascendc.compiler.frontend.passes import Passes
from ascendc.compiler.frontend.task_types import CUBE_ONLY, VECTOR_ONLY, Cores
from ascendc.compiler.frontend.tokens import Tokens
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import cube_half
from ascendc.compiler.toolkit import folder, libraries, stubs

_ASCENDC_LANGUAGES = ("asc", "cce")
# Each with the cores of an entry that declares none. None has them deduced.
_ARCHITECTURES = {"dav-2201": None, "dav-c220": None, "dav-c220-vec": VECTOR_ONLY, "dav-c220-cube": CUBE_ONLY}
_TAKES_A_VALUE = {"-o", "-x", "-I", "-D", "-U", "-L", "-l", "-isystem", "-iquote", "-idirafter", "-include", "-imacros"}
_TAKES_A_VALUE |= {"-MF", "-MT", "-MQ", "-Xlinker", "-mllvm", "--npu-arch", "--npu-soc", "--launch-stubs"}
_TAKES_A_VALUE |= {"-z", "--param", "-isysroot", "-Xassembler", "-Xpreprocessor"}
_BUILT_FILE = re.compile(r"\.(?:o|a|so(?:\.\d+)*)$")
_ONLY_DEPENDENCIES = {"-M": "-MD", "-MM": "-MMD"}
_STAGES = (*_ONLY_DEPENDENCIES, "-E", "-fsyntax-only", "-S", "-c")  # The earliest that is asked for wins.
_VENDOR_ONLY = ("--cce-", "--npu-", "--asc-", "-mllvm")
_FOR_THE_LINKER = ("-l", "-L", "-Wl,", "-Xlinker", "-shared", "-static", "-rdynamic")
_TORCH_HEADERS = ("ATen/ATen.h", "torch/all.h")
# A folder with one of these becomes a system folder, whose headers are not rewritten. That would take seconds over
# torch's and Python's, and would take the toolkit's copies of our own for a part of the kernel.
_NOT_THE_USERS = (*_TORCH_HEADERS, "Python.h", "ascendc/kernel_abi.h")


@dataclass
class _Command:
    inputs: list[Path | list[str]] = field(default_factory=list)  # Sources, objects and linker options, in order.
    flags: list[str] = field(default_factory=list)
    dependency_flags: list[str] = field(default_factory=list)
    include_dirs: list[Path] = field(default_factory=list)
    output: str | None = None
    stop_after: str | None = None
    stub_header: Path | None = None
    cores: Cores | None = None  # If the architecture names one kind.


def run(arguments: Sequence[str]) -> int:
    """Returns the exit status. Raises BuildError for a fault in the command line or in an AscendC source."""
    command = _parse(arguments)
    flags = _complete_flags(command)
    with tempfile.TemporaryDirectory(prefix="ascendc-") as scratch:
        rest: list[str] = []
        for position, item in enumerate(command.inputs):
            rest += _compile(item, command, flags, Path(scratch), f"{position}.o") if isinstance(item, Path) else item
        if command.stop_after and not any(Path(word).is_file() for word in rest):
            return 0
        includes = toolchain.include_flags(*command.include_dirs)
        rest = [*rest, command.stop_after, *command.dependency_flags] if command.stop_after else _link_line(rest)
        output = ["-o", command.output] if command.output else []
        return processes.run([*toolchain.compiler(), *flags, *includes, *rest, *output])[0]


def _link_line(inputs: list[str]) -> list[str]:
    """Projects name libraries before the sources that use them, and the vendor's compiler accepts that."""
    folders = [Path(word[2:]) for word in inputs if word.startswith("-L")]
    inputs = [word for word in inputs if not (word.startswith("-l") and libraries.is_the_vendors(word[2:], folders))]
    if "-ltorch_npu" in inputs:
        ours = str(folder.toolkit() / "lib64" / libraries.TORCH_NPU)
        inputs = [ours if word == "-ltorch_npu" else word for word in inputs]
    if not any("--start-group" in word or word == "-Wl,-(" for word in inputs):  # Not every linker nests groups.
        inputs = ["-Wl,--start-group", *inputs, "-Wl,--end-group"]
    runtime_dir = _paths.library_dir()
    runtime = [f"-L{runtime_dir}", "-lascendc_runtime", "-Xlinker", "-rpath", "-Xlinker", str(runtime_dir)]
    return ["-Wl,--push-state,--no-as-needed", *inputs, "-Wl,--pop-state", *runtime]


def _compile(source: Path, command: _Command, flags: list[str], scratch: Path, object_name: str) -> list[str]:
    """Returns the object file, if it is still to be linked."""
    unit = Unit(source, {}, command.include_dirs)
    suffix = {"-c": ".o", "-S": ".s"}.get(command.stop_after or "", "")
    output = (command.output or source.stem + suffix) if command.stop_after else str(scratch / object_name)
    rules = scratch / "rules.d"
    headers = [toolchain.LANGUAGE_HEADER, _paths.CSRC / "compat/ascendc/stub.h"] if command.stub_header else []
    if not any(flag.startswith("-fsanitize=") for flag in flags):  # The user's sanitizer brings its own handlers.
        flags, headers = [*flags, *toolchain.TRAP_FLAGS], [*headers, toolchain.TRAP_HEADER]
    passes = Passes(Instance(unit), flags, scratch, headers)
    dependency_flags = _dependency_flags(source, command, rules)
    tokens = passes.read(*dependency_flags, log=sys.stderr)
    cube = None if command.stop_after == "-E" else _read_cube_half(passes, tokens, command, dependency_flags)
    if command.stop_after in _ONLY_DEPENDENCIES:
        if "-MF" not in command.dependency_flags:
            _emit(rules.read_bytes(), command)
        return []
    text = passes.lower(tokens, cube, has_stubs=bool(command.stub_header)).text
    if command.stub_header:
        names, defined = outline(tokens), {flag[2:].split("=")[0] for flag in flags if flag.startswith("-D")}
        stubs.write_headers(names, command.stub_header)
        text += stubs.definitions(
            names,
            has_workspace="HAVE_WORKSPACE" in defined,
            has_tiling="HAVE_TILING" in defined,
            cube_half=cube.symbol if cube else "",
        )
    if command.stop_after == "-E":
        _emit(text.encode(errors="surrogateescape"), command)
    elif cube and command.stop_after == "-S":
        raise BuildError(f"{source} uses the cube unit, so it is built twice, and -S cannot show that. Use -c.")
    elif cube:
        built = scratch / object_name if command.stop_after == "-fsyntax-only" else Path(output)
        sys.stderr.write(cube_half.compile_both(cube, text, unit, flags, built, scratch))
    else:
        sys.stderr.write(unit.compile(text, [*flags, command.stop_after or "-c", "-o", output], scratch))
    return [] if command.stop_after else [output]


def _read_cube_half(passes: Passes, tokens: Tokens, command: _Command, dependency_flags: list[str]) -> CubeHalf | None:
    """Adds a rule for the headers that the cube half includes to the dependency file, if one is written."""
    if command.cores == VECTOR_ONLY:
        return None
    own_rules = passes.scratch / "cube_rules.d"
    own_rules.unlink(missing_ok=True)
    redirected = [*dependency_flags, "-MF", str(own_rules)] if dependency_flags else []
    cube = passes.read_cube_half(tokens, *redirected, default=command.cores)
    if cube and own_rules.is_file():
        with Path(dependency_flags[dependency_flags.index("-MF") + 1]).open("ab") as rules:
            rules.write(own_rules.read_bytes())
    return cube


def _emit(data: bytes, command: _Command) -> None:
    (Path(command.output).write_bytes if command.output else sys.stdout.buffer.write)(data)


def _dependency_flags(source: Path, command: _Command, rules: Path) -> list[str]:
    """Names the target and the file as g++ would have, since the preprocessor is given scratch names."""
    flags, target = list(command.dependency_flags), f"{source.stem}.o"
    if command.stop_after in _ONLY_DEPENDENCIES:
        flags.append(_ONLY_DEPENDENCIES[command.stop_after])
    else:
        target = command.output or target
        rules = Path(target).with_suffix(".d")
    if flags and not {"-MT", "-MQ"} & set(flags):
        flags += ["-MQ", target]
    if flags and "-MF" not in flags:
        flags += ["-MF", str(rules)]
    return flags


def _complete_flags(command: _Command) -> list[str]:
    flags = list(command.flags)
    # With -g and no level, keep a compiler's usual -O0, so that a debugger sees the variables.
    if any(flag.startswith("-g") and flag != "-g0" for flag in flags):
        flags.insert(0, "-O0")
    standard = next((flag for flag in reversed(flags) if flag.startswith("-std=")), "-std=c++17")
    folders = [Path(flag) for before, flag in itertools.pairwise(flags) if before == "-isystem"]
    # Projects say C++17 because their torch did. The language needs at least that, and a newer torch needs C++20.
    needed = 20 if any((path / header).is_file() for path in folders for header in _TORCH_HEADERS) else 17
    if standard[-2:] in ("98", "03", "11", "14", "17") and "++" in standard:
        standard = f"{standard[:-2]}{needed}"
    defaults = [*toolchain.LANGUAGE_FLAGS, *toolchain.INSTRUMENTED_FLAGS, *Variant(_runtime.host_variant()).flags]
    return [*defaults, *flags, standard, *toolchain.debug_flags()]


def _parse(arguments: Sequence[str]) -> _Command:
    command, language = _Command(), "none"
    for option, value in _options(arguments):
        if option == "":
            command.inputs.append(_input(value, language))
        elif option == "-x":
            language = value
        elif option == "-o":
            command.output = value
        elif option in _STAGES:
            command.stop_after = min(option, command.stop_after or option, key=_STAGES.index)
        elif option == "--launch-stubs":
            command.stub_header = Path(value)
        elif option in ("--npu-arch", "--cce-aicore-arch") and value not in _ARCHITECTURES:
            raise BuildError(f"{option}={value} is not supported: this SDK is an Atlas A2 or A3. Use dav-2201.")
        elif option in ("--npu-arch", "--cce-aicore-arch"):
            command.cores = _ARCHITECTURES[value]
        elif option == "--cce-auto-sync":
            command.flags += ["-UASCENDC_AUTO_SYNC", f"-DASCENDC_AUTO_SYNC={int(value != 'off')}"]
        elif option.startswith(_VENDOR_ONLY):
            continue
        elif option == "-I" and any(Path(value, header).is_file() for header in _NOT_THE_USERS):
            command.flags += ["-isystem", str(Path(value).resolve())]
        elif option == "-I":
            if Path(value).is_dir():
                command.include_dirs.append(Path(value).resolve())
        else:
            words = [option + value] if option in ("-D", "-U", "-l", "-L") or not value else [option, value]
            if option.startswith(_FOR_THE_LINKER):
                command.inputs.append(words)
            else:
                (command.dependency_flags if option.startswith("-M") else command.flags).extend(words)
    if not command.inputs:
        raise BuildError("There is nothing to compile. Give a source, as in `ascendc cc add.asc -o add`.")
    sources = [item for item in command.inputs if isinstance(item, Path) or not item[0].startswith(_FOR_THE_LINKER)]
    if command.stop_after and command.output and len(sources) > 1:
        raise BuildError(f"{command.stop_after} with -o takes one source at a time. Drop -o, or run once for each.")
    return command


def _input(name: str, language: str) -> Path | list[str]:
    """Returns the path of an AscendC source, or else the words that hand the file to the system's compiler."""
    file = Path(name)
    if _BUILT_FILE.search(name):
        return [name]
    is_cxx = language == "none" and file.suffix in (".cpp", ".cc", ".cxx") and file.is_file()
    if is_cxx and re.search(rb"<<<|__aicore__", file.read_bytes()):
        language = "asc"
    if (file.suffix[1:] if language == "none" else language) not in _ASCENDC_LANGUAGES:
        return [name] if language == "none" else ["-x", language, name, "-x", "none"]
    if not file.is_file():
        raise BuildError(f"{name} is not a file.")
    return file.resolve()


def _options(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Returns each option with its value, however the two were joined. An input file's option is empty."""
    found, remaining = [], (word for argument in arguments for word in _expanded(argument))
    for word in remaining:
        if word in _TAKES_A_VALUE:
            if (value := next(remaining, None)) is None:
                raise BuildError(f"{word} needs a value.")
            found.append((word, value))
        elif word.startswith(("--npu-", "--cce-", "--launch-stubs")):
            found.append(word.partition("=")[::2])
        elif option := next((head for head in (word[:2], word[:3], word[:8]) if head in _TAKES_A_VALUE), None):
            found.append((option, word.removeprefix(option)))
        else:
            found.append((word, "") if word.startswith("-") else ("", word))
    return found


def _expanded(argument: str) -> list[str]:
    """Build systems pass a long command line as @FILE."""
    if not argument.startswith("@") or not Path(argument[1:]).is_file():
        return [argument]
    try:
        return shlex.split(os.fsdecode(Path(argument[1:]).read_bytes()))
    except ValueError as error:
        raise BuildError(f"{argument[1:]} is not a list of options: {error}. Check its quotes.") from None

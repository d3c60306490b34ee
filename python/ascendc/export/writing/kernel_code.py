"""Writes op_kernel/: the user's source and headers, with their entries as plain functions, and the op's own entry."""

import os
import re
from pathlib import Path

from ascendc.compiler.build import source_files
from ascendc.compiler.frontend.outline import unqualified
from ascendc.export.interface import Names
from ascendc.export.tracing.functions import Dtypes
from ascendc.export.tracing.launches import Argument, Field
from ascendc.export.tracing.paths import NoLaunch
from ascendc.export.translation import NO_LAUNCH_KEY, Translation, Variant
from ascendc.export.writing import cxx
from ascendc.export.writing.tiling_data import TilingData

_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_OUR_PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+ascendc\b(?:\\\n|.)*\n?", re.MULTILINE)
_QUALIFIER = r'(?:extern\s*"C"|__global__|__aicore__|__vector__|inline)'
_QUALIFIERS = re.compile(rf"(?<!\w){_QUALIFIER}(?:\s+{_QUALIFIER})*(?!\w)")
_TASK_TYPE = re.compile(r"^[ \t]*(KERNEL_TASK_TYPE_DEFAULT\s*\([^()]*\));?[ \t]*\n", re.MULTILINE)
_DEFAULT_TILING = re.compile(r"^[ \t]*REGISTER_TILING_DEFAULT\s*\(([\w: ]+)\);?[ \t]*\n", re.MULTILINE)
_NOT_PORTABLE = re.compile(
    r"\bASCENDC_(?:CORE_KIND|TILING_KEY|SITE)\b|\bascendc::|#\s*include\s*[\"<]ascendc/|#\s*include\s+\w"
)


class KernelCode:
    def __init__(self, translation: Translation, data: TilingData) -> None:
        self._translation, self._interface, self._data = translation, translation.interface, data
        self._unit, entry = translation.entry.source.unit, translation.interface.entry
        self._file_names = {self._unit.source: f"{entry}.cpp"}
        self._task_types: dict[str, None] = {}
        self.files: dict[str, str] = {}
        self._copy(self._unit.source)
        formats = translation.entry.source.metadata["formats"]
        defines = [f"#define {name} {value}\n" for name, value in self._unit.defines.items() if name not in formats]
        main = f"op_kernel/{entry}.cpp"
        self.files[main] = "".join([*defines, self.files[main].rstrip(), "\n\n", cxx.source(self._entry())])

    def _copy(self, file: Path) -> None:
        """The vendor's build puts all kernel files into one folder, so the headers lose their paths."""

        def include(match: re.Match[str]) -> str:
            folders = [*[file.parent] * bool(match[2]), *self._unit.include_dirs]
            places = (Path(os.path.realpath(folder / (match[2] or match[3]))) for folder in folders)
            if (header := next(filter(source_files.is_readable, places), None)) is None:
                return match[0]
            if header not in self._file_names:
                name, suffix = (
                    re.sub(r"[^\w-]", "_", header.stem),
                    ".h" if header.suffix in (".cpp", ".asc") else header.suffix,
                )
                while name + suffix in (*self._file_names.values(), "kernel_operator.h"):
                    name += "_2"
                self._file_names[header] = name + suffix
                self._copy(header)
            return f'{match[1]}"{self._file_names[header]}"'

        text = _OUR_PRAGMA.sub("", file.read_text(encoding="utf-8-sig", errors="surrogateescape"))
        # The project registers its own tiling data, so the kernel's reads of another struct have to name that.
        for registration in reversed(found := list(_DEFAULT_TILING.finditer(text))):
            start = 0 if registration is found[0] else registration.start()
            rest = text[start : registration.start()] + text[registration.end() :]
            text = text[:start] + re.sub(
                r"\bGET_TILING_DATA\s*\(", f"GET_TILING_DATA_WITH_STRUCT({registration[1]}, ", rest
            )
        self._task_types |= dict.fromkeys(_TASK_TYPE.findall(text))
        text = _INCLUDE.sub(include, self._without_entries(_TASK_TYPE.sub("", text)))
        self.files[f"op_kernel/{self._file_names[file]}"] = text
        if ours := _NOT_PORTABLE.search(source_files.code_of(file)):
            self._translation.notes.append(
                f"{file.name} has `{ours[0]}`, which was copied as it is. Make it stand alone."
            )

    def _without_entries(self, text: str) -> str:
        """Comments and strings are blanked for the search, so that they stay as they are."""
        code = source_files.LITERAL_OR_COMMENT.sub(
            lambda match: match[0] if match[0] == '"C"' else "@" * len(match[0]), text
        )
        for match in reversed([each for each in _QUALIFIERS.finditer(code) if "__global__" in each[0]]):
            rest = text[match.end() :]
            if name := re.match(rf"[^(;{{]*?\b{self._interface.entry}(?=\s*[(<])", code[match.end() :]):
                rest = f"{rest[: name.end()]}_body{rest[name.end() :]}"
            text = f"{text[: match.start()]}__aicore__ inline{rest}"
        return text

    def _entry(self) -> list[str]:
        interface = self._interface
        names = Names(tensor.name.lower() for tensor in (*interface.inputs, *interface.results))
        tensors = [each.name for each in (*interface.inputs, *interface.results)]
        tensors += (names.new(f"{each.name}_ref") for each in interface.mutated)
        lines = [f"{task_type};" for task_type in list(self._task_types)[:1]]
        if any(
            each.fields and each not in self._data.offsets
            for variant in self._translation.variants
            for each in variant.arguments
        ):
            lines.append("GET_TILING_DATA(data, tiling);")
        branches = {
            key: self._guarded(self._call(variant, tensors), columns)
            for key, (variant, columns) in enumerate(self._translation.variants.items(), 1)
        }
        if any(isinstance(ending, NoLaunch) for _, ending in self._translation.tiling.exits):
            branches[NO_LAUNCH_KEY] = ["// There is nothing to compute, as when the outputs are empty."]
        for at, (key, body) in enumerate(branches.items()):
            lines += cxx.block(f"{'} else ' * bool(at)}if (TILING_KEY_IS({key}))", body)[:-1]
        parameters = ", ".join(f"GM_ADDR {name}" for name in (*tensors, "workspace", "tiling"))
        return [
            "// The op's entry. It takes every input, every output, the workspace and the tiling data.",
            *cxx.block(f'extern "C" __global__ __aicore__ void {interface.entry}({parameters})', [*lines, "}"]),
        ]

    def _guarded(self, lines: list[str], columns: list[Dtypes]) -> list[str]:
        """Every key is built for every combination of dtypes, and the call may not compile for the others."""
        others = [column for column in self._translation.columns if column not in columns]
        if not others:
            return lines
        names = list(columns[0])
        for name in reversed(list(names)):  # Only the tensors that tell these columns from the others are tested.
            fewer = [each for each in names if each != name]
            if not any(all(a[each] == b[each] for each in fewer) for a in columns for b in others):
                names = fewer
        tests = dict.fromkeys(
            " && ".join(f"ORIG_DTYPE_{name.upper()} == {cxx.dtype_name(column[name])}" for name in names)
            for column in columns
        )
        return [f"#if {' || '.join(f'({test})' for test in tests)}", *lines, "#endif"]

    def _call(self, variant: Variant, taken: list[str]) -> list[str]:
        names, lines = Names(name.lower() for name in taken), list[str]()

        def text(argument: Argument) -> str:
            if argument.ctype.kind == "*":
                return self._pointer(argument, lines)
            if argument.ctype.kind != "{":
                return self._number(argument.fields[0])
            struct = names.new(argument.parameter)
            lines.append(f"{argument.ctype.spelling} {struct};")
            lines.extend(f"{struct}{field.path} = {self._number(field)};" for field in argument.fields)
            return struct

        arguments = ", ".join(map(text, variant.arguments))
        function = variant.function + "_body" * (unqualified(variant.function) == self._interface.entry)
        chosen = f"<{', '.join(variant.template_arguments)}>" if variant.template_arguments else ""
        return [*lines, f"::{function}{chosen}({arguments});"]

    def _number(self, field: Field) -> str:
        text, ctype = f"data.{self._data.fields[field][-1]}", field.ctype
        if ctype.kind in "hb":
            return f"static_cast<half>({text})" if ctype.kind == "h" else f"AscendC::ToBfloat16({text})"
        is_enum = ctype.kind in "iu" and not set(ctype.spelling.split()) <= {
            "signed",
            "unsigned",
            "char",
            "short",
            "int",
            "long",
        }
        return f"static_cast<{ctype.spelling}>({text})" if is_enum else text

    def _pointer(self, argument: Argument, lines: list[str]) -> str:
        if argument.source == "unknown":
            note = f"The Python makes a tensor for the kernel's '{argument.parameter}'. Add an input for it."
            self._translation.notes += [note] * (note not in self._translation.notes)
            lines.append(f"#error {cxx.literal(f'{cxx.MARK}: {note}')}")
        if argument.source in ("null", "unknown"):
            return "nullptr"
        offset = self._data.offsets.get(argument)
        text = {
            "tensor": argument.tensor,
            "workspace": "workspace",
            "scratch": "AscendC::GetUserWorkspace(workspace)",
            "fields": f"tiling + {offset}" if offset else "tiling",
        }[argument.source]
        element = argument.ctype.element
        return f"reinterpret_cast<__gm__ {element.name}*>({text})" if element and element.name != "uint8_t" else text

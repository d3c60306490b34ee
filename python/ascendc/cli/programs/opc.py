"""`opc`, which a project's CMake runs for each op and combination of dtypes."""

import argparse
import json
from pathlib import Path

from ascendc.compiler.projects import chip_families
from ascendc.compiler.toolkit import opc


def main(words: list[str]) -> int | str:
    parser = argparse.ArgumentParser(
        prog="opc",
        description="Packs a kernel's sources. It compiles nothing: ascendc-ops builds each kernel on first use.",
        epilog="The vendor's other options are accepted, and have no effect.",
        allow_abbrev=False,
    )
    parser.add_argument("script", type=Path, help="the op's Python file, which is beside its kernel")
    parser.add_argument("--main_func", required=True, help="the kernel's entry")
    parser.add_argument("--input_param", required=True, type=Path, help="JSON that names the results")
    parser.add_argument("--output", required=True, type=Path, help="where to write")
    parser.add_argument("--soc_version", default="", help="the chip whose options to pack (default: ASCENDC_SOC's)")
    options, _ = parser.parse_known_args(words)
    try:
        results = [each["bin_filename"] for each in json.loads(options.input_param.read_bytes())["op_list"]]
    except (ValueError, LookupError, TypeError):
        return f"opc: {options.input_param} must be JSON with an op_list, each item of which has a bin_filename."
    family = chip_families.family_of(options.soc_version) or chip_families.current()
    opc.pack(options.script, options.main_func, results, options.output, family)
    print(f"opc: packed {options.main_func}.cpp, to be built on first use.")
    return 0

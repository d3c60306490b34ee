"""`msopgen gen`, which starts an operator project from the JSON that describes its ops."""

import argparse
from pathlib import Path

from ascendc.compiler.projects import chip_families
from ascendc.compiler.toolkit.msopgen import description, project


def main(words: list[str]) -> int | str:
    parser = argparse.ArgumentParser(prog="msopgen", description="Starts an operator project that ascendc-ops builds.")
    parser.add_argument("command", choices=["gen"])
    parser.add_argument("-i", "--input", required=True, type=Path, help="JSON that describes the ops")
    parser.add_argument(
        "-c", "--compute_unit", required=True, help="chips, as in ai_core-Ascend910B2,ai_core-ascend910_93"
    )
    parser.add_argument("-out", "--output", type=Path, default=Path(), help="a new project, or one to add the ops to")
    parser.add_argument("-op", "--operator", help="only this op of the JSON")
    parser.add_argument("-lan", "--language", type=str.lower, choices=["cpp"], default="cpp")
    parser.add_argument("-f", "--framework", help="has no effect")
    parser.add_argument("-m", "--mode", choices=["0", "1"], help="has no effect, since no file is ever replaced")
    options = parser.parse_args(words)
    named = {chip_families.family_of(unit.strip().partition("-")[2]) for unit in options.compute_unit.split(",")}
    if not (families := [family for family in chip_families.FAMILIES if family in named]):
        return (
            f"msopgen: -c {options.compute_unit} is not supported: this SDK is an Atlas A2 or A3. Use "
            "ai_core-Ascend910B2 or ai_core-Ascend910_9391."
        )
    is_for_this_chip = chip_families.current() in families
    described = description.read(options.input)
    if not (ops := [op for op in described if options.operator in (None, op.name)]):
        return f"msopgen: {options.input} has no {options.operator}. It has: {', '.join(op.name for op in described)}."
    project.write(ops, options.output, families)
    print(f"Wrote {', '.join(op.name for op in ops)} in {options.output}. Fill in each TODO, and then run build.sh.")
    if not is_for_this_chip:
        print(f"To build and run for {families[0]}, set ASCENDC_SOC={chip_families.FAMILIES[families[0]]}.")
    return 0

"""`npu-smi`, from which build scripts learn which chip to build for. It reports no sensors, since there is no card."""

import argparse
from importlib import metadata

from ascendc import _runtime

_CHIP_TYPE = "Ascend"


def main(words: list[str]) -> int | str:
    try:
        _runtime.initialize()
    except RuntimeError as error:
        return f"npu-smi: {error}"
    chip, devices = _runtime.chip(), range(_runtime.device_count())
    name = chip.name.removeprefix(_CHIP_TYPE)
    options = _parse(words, devices)
    if options.list:
        _print_fields({"Total Count": len(devices)})
        for device in devices:
            _print_fields({"NPU ID": device, "Chip Count": 1})
    elif options.mapping:
        _print_row("NPU ID", "Chip ID", "Chip Logic ID", "Chip Name")
        for device in devices:
            _print_row(device, 0, device, f"{_CHIP_TYPE} {name}")
    elif options.type:
        topics: dict[str, dict[str, object]] = {
            "board": {"Chip Type": _CHIP_TYPE, "Chip Name": name},
            "common": {"Aicore Count": chip.cube_cores},
            "health": {"Health": "OK"},
        }
        _print_fields({"NPU ID": options.id, "Chip ID": options.chip, **topics[options.type]})
    else:
        _print_summary(name, devices if options.id is None else range(options.id, options.id + 1))
    return 0


def _parse(words: list[str], devices: range) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="npu-smi",
        description="Describes the devices that ascendc-ops stands in for.",
        epilog="ASCENDC_SOC chooses the chip, and ASCENDC_DEVICE_COUNT the number of devices.",
    )
    parser.add_argument("-v", action="version", version=_version())
    parser.add_argument("command", choices=["info"])
    view = parser.add_mutually_exclusive_group()
    view.add_argument("-l", dest="list", action="store_true", help="list the devices")
    view.add_argument("-m", dest="mapping", action="store_true", help="list the chips of each device")
    view.add_argument("-t", dest="type", choices=["board", "common", "health"], help="describe the device of -i")
    parser.add_argument("-i", dest="id", type=int, choices=devices, help="a device")
    parser.add_argument("-c", dest="chip", type=int, choices=[0], default=0, help="a chip of that device")
    options = parser.parse_args(words)
    if options.type and options.id is None:
        parser.error(f"-t needs a device, as in `npu-smi info -t {options.type} -i 0`.")
    return options


def _version() -> str:
    return f"npu-smi of ascendc-ops, Version: {metadata.version('ascendc-ops')}"


def _print_summary(name: str, devices: range) -> None:
    rule = f"+{'-' * 20}+{'-' * 29}+"
    print(rule, f"| {_version():<48} |", rule, f"| {'NPU':<6}{'Name':<12} | {'Health':<27} |", rule, sep="\n")
    for device in devices:
        print(f"| {device:<6}{name:<12} | {'OK':<27} |", rule, sep="\n")


def _print_fields(fields: dict[str, object]) -> None:
    print(*(f"\t{key:<30} : {value}" for key, value in fields.items()), sep="\n", end="\n\n")


def _print_row(*cells: object) -> None:
    print("\t" + "".join(f"{cell!s:<20}" for cell in cells).rstrip())

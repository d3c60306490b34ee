"""Reads the name of a project's vendor folder from its CMakePresets.json."""

import json
import re
from pathlib import Path

from ascendc._errors import BuildError

DEFAULT_VENDOR = "customize"


def vendor_name(project: Path) -> str:
    if not (file := project / "CMakePresets.json").is_file():
        return DEFAULT_VENDOR
    try:
        variables = (
            each.get("cacheVariables", {}) for each in json.loads(file.read_bytes()).get("configurePresets", ())
        )
        entry = next((each["vendor_name"] for each in variables if "vendor_name" in each), DEFAULT_VENDOR)
        name = entry["value"] if isinstance(entry, dict) else entry
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BuildError(f"{file} is not a file of CMake presets: {error}. Correct it.") from None
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise BuildError(f"{file}: vendor_name is {name!r}. Name a folder with letters, digits and underscores.")
    return name

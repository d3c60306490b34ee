"""Builds code ahead of its first use. CMake passes `kernel SOURCE DESTINATION` or `bridge RUNTIME_DIR DESTINATION`."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import filelock

from ascendc._errors import BuildError
from ascendc.compiler.build import artifact, toolchain
from ascendc.compiler.build.torch_build import Torch
from ascendc.compiler.frontend import exports
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import bridge, host

_DESCRIBE_TORCH = """
import dataclasses, json, sys
sys.path.insert(0, sys.argv[1])
from ascendc.compiler.build.torch_build import Torch
print(json.dumps(dataclasses.asdict(Torch.imported())))
"""


def prebuild_kernel(source: Path, destination: Path) -> None:
    """Also builds the layouts of the source's own structs that its entries take."""
    unit, variants = Unit(source), toolchain.variants_of_this_architecture()
    recipes = [host.recipe(Instance(unit, variant=variant), to_ship=True) for variant in variants]
    names = _build_in(destination, recipes[0]).metadata["outline"]
    taken = {kind for entry in names["entries"].values() for kind in entry["parameter_types"]}
    layouts = [exports.of_struct(name, struct["fields"]) for name, struct in names["structs"].items() if name in taken]
    _fill(destination, [*recipes, *(host.recipe(Instance(unit), struct=each, to_ship=True) for each in layouts)])


def prebuild_bridge(runtime_dir: Path, destination: Path) -> None:
    torch = _target_torch()
    try:
        _fill(destination, [] if torch is None else [bridge.recipe(torch, runtime_dir)])
    except BuildError as error:
        shutil.rmtree(destination)
        print(f"The bridge will be built at import instead. {error}", file=sys.stderr)


def _target_torch() -> Torch | None:
    """Describes the user's torch. pip hides it with environment variables alone, so Python is run without those."""
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    command = [sys.executable, "-B", "-c", _DESCRIBE_TORCH, str(Path(__file__).parents[3])]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return Torch(**json.loads(done.stdout.splitlines()[-1])) if done.returncode == 0 else None


def _fill(destination: Path, recipes: Sequence[artifact.Recipe]) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for outdated in set(destination.iterdir()) - {destination / recipe.key for recipe in recipes}:
        shutil.rmtree(outdated)
    for recipe in recipes:
        _build_in(destination, recipe)


def _build_in(destination: Path, recipe: artifact.Recipe) -> artifact.Artifact:
    folder = destination / recipe.key
    # Each pip build starts in an empty folder. With this variable, it reuses what an earlier build made.
    if (shared := os.environ.get("ASCENDC_PREBUILD_CACHE")) and not artifact.read(folder, recipe):
        with filelock.FileLock(Path(shared, f"{recipe.key}.lock")):
            artifact.read_or_build(Path(shared, recipe.key), recipe)
            shutil.copytree(Path(shared, recipe.key), folder, dirs_exist_ok=True)
    return artifact.read_or_build(folder, recipe)


if __name__ == "__main__":
    what, source, destination = sys.argv[1:]
    prebuild = {"kernel": prebuild_kernel, "bridge": prebuild_bridge}[what]
    try:
        prebuild(Path(source).resolve(), Path(destination))
    except BuildError as error:
        sys.exit(str(error))

"""The program that CMake runs to build kernels and the bridge ahead of their first use."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import artifact, cache, toolchain
from ascendc.compiler.build.torch_build import Torch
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
    variants = toolchain.variants_of_this_architecture()
    _fill(destination, [host.recipe(Instance(Unit(source), variant=variant), to_ship=True) for variant in variants])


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
        folder = destination / recipe.key
        if artifact.read(folder, recipe) is not None:
            continue
        # Each pip build starts in an empty folder. With this variable, it reuses what an earlier build made.
        if shared := os.environ.get("ASCENDC_PREBUILD_CACHE"):
            cache.build_once(Path(shared, recipe.key), recipe, Path(shared, f"{recipe.key}.lock"), copy_to=folder)
        else:
            artifact.build(folder, recipe)


def main() -> None:
    builders = {"kernel": prebuild_kernel, "bridge": prebuild_bridge}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=builders)
    parser.add_argument("input", type=Path, help="the kernel's source, or the folder of the runtime library")
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    try:
        builders[arguments.what](arguments.input.resolve(), arguments.destination)
    except BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

"""Build one kernel for the runtime, which runs this on an op's first use: see csrc/aclnn/kernel_builder.cpp.

The answer is a list of fields, each ended by a null character. It is `error` or `no branch` and a message, or else
`built`, the library, the offset of the kernel's AscendcCode in its table, the entry's name and the device code.
"""

import json
import os
import sys
from pathlib import Path

from ascendc import _runtime
from ascendc._errors import BuildError
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.projects import definitions, kernels


def main(words: list[str]) -> int:
    vendor_folder, host_library, name, options, *choices = words
    combination, key, variant = map(int, choices)
    # Loading the host code runs its constructors, which may print.
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as output:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            op = next(op for op in definitions.read(Path(host_library)) if op.name == name)
            unit = kernels.KernelSource(**json.loads(options)).unit(Path(vendor_folder))
            built = kernels.build_for_runtime(op, unit, combination, key, variant, Variant(_runtime.host_variant()))
            answer = ["built", *built.export.location, built.name, built.device_code]
        except kernels.NoBranchError as error:
            answer = ["no branch", error]
        except (BuildError, OSError) as error:
            answer = ["error", f"The kernel of {name} did not build. {error}"]
        output.write(b"".join(os.fsencode(f"{field}\0") for field in answer))
    return 0

"""Run a command in an environment where `torch_npu`, `bisheng` and the vendor's toolkit are this SDK's."""

import os
import sys

from ascendc.compiler.toolkit.environment import variables


def main(command: list[str]) -> int | str:
    command = command[command[:1] == ["--"] :]
    if not command:
        return "ascendc run needs a command, as in `ascendc run python test.py`."
    environment = {**os.environ, **variables()}
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        print(f"ascendc run: cannot start {command[0]!r}: {error.strerror}.", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126

"""Print the environment of `ascendc run`, for `eval "$(ascendc env)"`."""

import shlex

from ascendc.compiler.toolkit.environment import variables


def main(variable: str | None) -> int | str:
    changes = variables()
    if variable is None:
        print(*(f"export {name}={shlex.quote(value)}" for name, value in changes.items()), sep="\n")
    elif variable in changes:
        print(changes[variable])
    else:
        return f"ascendc env does not set {variable}. It sets: {', '.join(changes)}."
    return 0

"""Checks before each replay that the Python values which a capture froze have not changed."""

import functools
import operator
from typing import Any

from ascendc.npu._graphed_callables.variables import CONSTANTS, Variable, Variables, is_same


class Guards:
    def __init__(self, before: Variables) -> None:
        """Repeats a search that was made before the warm-up, and guards the values that the variables have afterwards.

        Constants and lists that the callable changed itself, as when it counts its calls, get no guard.
        """
        changed = {place for place, variable in before.found.items() if not is_same(variable.value, variable.read())}
        resized = [id(items) for items, length in before.lists if len(items) != length]
        after = Variables(before.owner, before.roots, resized)
        self.hooks = after.hooks
        self._variables = [
            variable
            for place, variable in after.found.items()
            if place not in changed or not isinstance(variable.value, CONSTANTS)
        ]
        # These guards notice a new attribute or key that the code names. Graphing itself sets the owner's `forward`.
        for table in after.dicts:
            is_owner = after.owner is not None and table is vars(after.owner)
            read = functools.partial(_count_keys, table, after.names - {"forward"} if is_owner else after.names)
            self._variables.append(Variable("the set of an object's attributes or keys", read, read()))
        # Plain lists keep the check of each call fast.
        self._readers = [variable.read for variable in self._variables]
        self._values = [variable.value for variable in self._variables]

    def first_changed(self) -> Variable | None:
        values = [read() for read in self._readers]
        if all(map(operator.is_, values, self._values)):
            return None
        pairs = zip(self._variables, values, strict=True)
        return next((variable for variable, value in pairs if not is_same(variable.value, value)), None)


def _count_keys(table: dict[Any, Any], names: set[str]) -> int:
    return len(names.intersection(dict.keys(table)))

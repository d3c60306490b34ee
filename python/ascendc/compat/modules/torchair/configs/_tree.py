"""A tree of settings that are assigned plainly and read through `.value`."""

import copy
import difflib
from collections.abc import Callable, Iterator, Mapping
from typing import Any


class Setting:
    def __init__(self, default: Any, check: Callable[[str, Any], object]) -> None:
        """`check` gets the setting's dotted name and a new value, and raises if that is wrong."""
        self.default, self.check = default, check
        self.given, self.is_assigned = default, False

    @property
    def value(self) -> Any:
        """Switches and numbers read as text, as upstream's do."""
        return str(int(self.given)) if isinstance(self.given, int) else self.given

    def __bool__(self) -> bool:
        return bool(self.given)

    def __eq__(self, other: object) -> bool:
        return bool(self.given == other.given if isinstance(other, Setting) else other in (self.given, self.value))

    def __repr__(self) -> str:
        return repr(self.given)


class Group:
    _path: str
    _members: dict[str, "Group | Setting"]

    def __init__(self, layout: Mapping[str, Any], path: str = "") -> None:
        members = {
            name: copy.copy(member) if isinstance(member, Setting) else Group(member, f"{path}{name}.")
            for name, member in layout.items()
        }
        vars(self).update(_path=path, _members=members)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_members", ()):
            raise _UnknownSettingError(self._no_such(name) if vars(self) else name)
        return self._members[name]

    def __setattr__(self, name: str, value: Any) -> None:
        member = self._members.get(name)
        if member is None:
            raise _UnknownSettingError(self._no_such(name))
        if isinstance(member, Group):
            raise ValueError(f"{self._path}{name} is a group. Assign to one of: {', '.join(member._members)}.")
        value = value.given if isinstance(value, Setting) else value
        member.check(self._path + name, value)
        member.given, member.is_assigned = value, True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and self._members == other._members

    def __repr__(self) -> str:
        changed = (f"{name}={setting!r}" for name, setting in settings_of(self) if setting.given != setting.default)
        return f"{type(self).__name__}({', '.join(changed)})"

    def _no_such(self, name: str) -> str:
        close = difflib.get_close_matches(name, self._members, n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(self._members)}."
        return f"CompilerConfig has no setting {self._path}{name}. {remedy}"


class _UnknownSettingError(ValueError, AttributeError):
    """torchair raises a ValueError, while `hasattr` and `copy` need an AttributeError."""


def settings_of(group: Group) -> Iterator[tuple[str, Setting]]:
    for name, member in group._members.items():
        if isinstance(member, Group):
            yield from settings_of(member)
        else:
            yield group._path + name, member

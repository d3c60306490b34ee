"""The ops that `@ascendc.op` has declared in this process."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ascendc.library._declaration import Op

# By "namespace::op". This also keeps each op's Library object alive, without which torch drops the registration.
declared_ops: dict[str, "Op"] = {}

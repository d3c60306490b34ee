"""torchair's compile cache."""

from ascendc.backends import readable_cache

from ._cache_compiler import cache_compile
from ._gears import set_dim_gears

__all__ = ["cache_compile", "readable_cache", "set_dim_gears"]

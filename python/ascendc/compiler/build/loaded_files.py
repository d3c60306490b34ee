"""Makes sure that all builds of one loaded source see the same version of its files."""

from collections.abc import Callable
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import artifact, cache
from ascendc.compiler.build.artifact import Artifact, Digests, Recipe


class LoadedFiles:
    """Instances and struct layouts are built on first use, so the user may have edited the files since the load."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._digests: Digests = {}

    def get_or_build(self, recipe: Callable[[], Recipe], prebuilt: Path | None = None) -> Artifact:
        """`recipe` is a function because making one reads the source, which must first be known to be unchanged."""
        if changed := artifact.first_changed(self._source.parent, self._digests):
            raise self._changed_error(changed)
        built = cache.get_or_build(recipe(), prebuilt)
        if artifact.CHANGED_DURING_BUILD in built.inputs.values():
            built = cache.get_or_build(recipe(), prebuilt)
        for name, digest in built.inputs.items():
            if self._digests.get(name, digest) != digest:
                raise self._changed_error(self._source.parent / name)
        self._digests = self._digests | built.inputs  # A new dict, since another thread may be reading the old one.
        return built

    def _changed_error(self, changed: Path) -> BuildError:
        loaded = "it" if changed == self._source else self._source
        return BuildError(
            f"{changed} has changed since {loaded} was loaded, and this needs another build of the loaded text. Load "
            "it again with ascendc.load, or restart Python."
        )

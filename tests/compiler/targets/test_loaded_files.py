import pytest
import torch

import ascendc
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets.loaded_source import LoadedFiles

SOURCE = """
#include "value.h"
#ifdef NEVER_SET
#include "inactive.h"
#endif
struct Tiling { int32_t rows; };
__global__ void plain(int32_t* out) { *out = VALUE; }
template <class T> __global__ void sized(int32_t* out) { *out = VALUE * sizeof(T); }
"""
EDITS = {
    "kernel.asc": lambda write: write("kernel.asc", SOURCE.replace("= VALUE", "= 5")),
    "inc/value.h": lambda write: write("inc/value.h", "#define VALUE 5"),
    "value.h": lambda write: write("value.h", "#define VALUE 5"),
    "inactive.h": lambda write: write("inactive.h", "// Another choice of dtypes may read this."),
}


@pytest.mark.only_on("host")
@pytest.mark.slow
def test_nothing_is_built_from_files_that_changed_after_the_load(write, tmp_path, stored):
    def restore():
        for name in ("value.h", "inactive.h"):
            (tmp_path / name).unlink(missing_ok=True)
        return write("kernel.asc", SOURCE), write("inc/value.h", "#define VALUE 1").parent

    def checked():
        with ascendc.check():
            return stored(kernels.plain)

    source, folder = restore()
    kernels = ascendc.load(source, include_dirs=[folder])
    for name, edit in [*EDITS.items(), ("kernel.asc", lambda _: source.unlink())]:
        edit(write)
        for use in (checked, lambda: kernels.sized.of(torch.int8), lambda: kernels.struct("Tiling")):
            with pytest.raises(ascendc.BuildError, match=f"{tmp_path / name} has changed since .* Load it again"):
                use()
        assert stored(kernels.plain) == 1
        restore()
    assert checked() == 1

    EDITS["value.h"](write)
    assert stored(ascendc.load(source, include_dirs=[folder]).sized.of(torch.int16)) == 10


def test_a_header_that_is_saved_during_the_load_is_read_again(write, monkeypatch):
    header, source = write("value.h", "#define VALUE 1"), write("kernel.asc", '#include "value.h"\nVALUE')

    def build(scratch):
        tokens = Unit(source).preprocess(["-std=c++17"], scratch)
        if tokens.words == ["1"]:
            header.write_text("#define VALUE 2")
        return BuildOutput(None, Unit(source).dependencies(tokens, scratch), tokens.words)

    monkeypatch.setenv("ASCENDC_CACHE", str(source.with_name("cache")))
    files = LoadedFiles(source)
    assert [files.get_or_build(lambda: Recipe("value", source.parent, build)).metadata for _ in range(2)] == [
        ["2"],
        ["2"],
    ]

from dataclasses import replace

import pytest
import torch

import ascendc
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend.instance import CoreKind, Instance
from ascendc.compiler.frontend.passes import Passes
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import host
from ascendc.compiler.targets.loaded_source import LoadedFiles
from support import run_python, source_file

SOURCE = "template <class T> __global__ void k(DTYPE_X* x, T n) { if (TILING_KEY_IS(3)) { *x = n; } }"


@pytest.mark.slow
def test_an_instance_is_built_without_torch_or_the_runtime():
    run_python(f"""
        import dataclasses, pathlib, sys
        from ascendc.compiler.build.toolchain import Variant
        from ascendc.compiler.frontend.unit import Unit
        from ascendc.compiler.targets.loaded_source import LoadedSource
        source = LoadedSource(Unit(pathlib.Path({str(source_file(SOURCE))!r})), Variant.PORTABLE)
        choices = dict(entry="k", template_arguments=["int8_t"], dtypes=dict(X="float"), tiling_key=3)
        (_, x), (_, n) = source.build(dataclasses.replace(source.base, **choices)).export.members
        assert (x.element.name, n.name) == ("float", "int8_t")
        assert not {{"torch", "ascendc._runtime"}} & sys.modules.keys()
    """)


def test_every_choice_is_part_of_the_key():
    instance = Instance(Unit(source_file(SOURCE)), "k")
    changes = {
        "entry": "other",
        "template_arguments": ["half"],
        "dtypes": {"X": "half"},
        "tiling_key": 0,
        "core_kind": CoreKind.CUBE,
        "variant": Variant.AVX2,
        "is_checked": True,
    }
    instances = [instance, *(replace(instance, **{name: value}) for name, value in changes.items())]
    assert len({host.recipe(changed).key for changed in instances}) == len(instances)


@pytest.mark.parametrize(("kind", "seen"), [(CoreKind.VECTOR, "vector"), (CoreKind.CUBE, "cube")])
def test_the_core_kind_decides_which_half_is_read(tmp_path, kind, seen):
    source = source_file("#ifdef __DAV_C220_VEC__\nvector\n#endif\n#ifdef __DAV_C220_CUBE__\ncube\n#endif\n")
    assert Passes(Instance(Unit(source), core_kind=kind), ["-std=c++17"], tmp_path).read().words == [seen]


EDITED_SOURCE = """
#include "value.h"
#ifdef NEVER_SET
#include "inactive.h"
#endif
struct Tiling { int32_t rows; };
__global__ void plain(int32_t* out) { *out = VALUE; }
template <class T> __global__ void sized(int32_t* out) { *out = VALUE * sizeof(T); }
"""
EDITS = {
    "kernel.asc": lambda write: write("kernel.asc", EDITED_SOURCE.replace("= VALUE", "= 5")),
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
        return write("kernel.asc", EDITED_SOURCE), write("inc/value.h", "#define VALUE 1").parent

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

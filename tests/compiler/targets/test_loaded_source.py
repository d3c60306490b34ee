from dataclasses import replace

import pytest

from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend.instance import CoreKind, Instance
from ascendc.compiler.frontend.passes import Passes
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import host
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

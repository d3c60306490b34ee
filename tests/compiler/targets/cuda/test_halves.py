"""Which halves of a mixed kernel are built, and what each needs. These need NVRTC but no GPU."""

import pytest

import ascendc
from ascendc.compiler.targets.cuda import image, nvrtc
from support import REPOSITORY, request_for

pytestmark = pytest.mark.skipif(not nvrtc.is_installed(), reason="needs NVRTC")


@pytest.fixture(scope="module")
def kernels():
    return ascendc.load([REPOSITORY / "tests/engines" / name for name in ("mixed.asc", "matrices.asc")])


@pytest.mark.parametrize(
    ("name", "arguments", "cores", "needs"),
    [
        ("relay", [], 3, {"borrows_memories", "needs_resident_blocks"}),
        ("count_cores", ["true"], 2, {"has_scalar_thread", "needs_resident_blocks"}),
        ("trap_on_cube", [], 3, set()),
        ("idle_cube", [], 2, set()),
        ("copy_constants", [], 1, {"borrows_memories"}),
        ("product", ["half", "half"], 1, {"multiplies"}),
    ],
)
@pytest.mark.slow
def test_a_launch_gets_the_cores_and_memories_that_it_uses(kernels, name, arguments, cores, needs):
    cubin, metadata = image.get_or_build(request_for(kernels[name], arguments))
    assert cubin.startswith(b"\x7fELF")
    assert (metadata["launched_cores"], {need for need, holds in metadata.items() if holds is True}) == (cores, needs)


@pytest.mark.parametrize(
    ("code", "has_only_ub"),
    [
        ("constexpr float A1 = 2, C1 = 3; template <TPosition at> TQue<TPosition::VECIN, 1> f(QuePosition p);", True),
        ('TBuf<TPosition::\n#line 3 "a.h"\nCO1> sums;', False),
        ("TSCM<TPosition::GM> queue;", False),
        ("TBuf<static_cast<TPosition>(1)> l1;", False),
        ("TBuf<(TPosition)1> l1;", False),
    ],
)
def test_tensors_are_taken_to_be_in_ub_only_if_no_other_position_can_be_named(kernels, code, has_only_ub):
    assert request_for(kernels.idle_cube)._replace(device_code=code).has_only_ub == has_only_ub

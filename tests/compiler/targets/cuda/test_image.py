"""Which mode each kernel is built in. These compile for sm_90, so they need NVRTC but no GPU."""

import pytest

import ascendc
from ascendc import _paths
from ascendc.compiler.targets.cuda import image, nvrtc
from support import request_for

pytestmark = pytest.mark.skipif(not nvrtc.is_installed(), reason="needs NVRTC")

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;
#define KERNEL(name, ...) __global__ __aicore__ void name(GM_ADDR x, int n) { \\
  TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 4 * n); LocalTensor<int> ub = buffer.Get<int>(); \\
  GlobalTensor<int> gm; __gm__ int* raw = (__gm__ int*)x; gm.SetGlobalBuffer(raw); TBuf<> more; __VA_ARGS__; }
int launches;
KERNEL(through_the_language, DataCopy(ub, gm, n); gm.SetValue(0, gm.GetValue(0) + ub.GetValue(1)))
KERNEL(raw_read, Duplicate(ub, raw[0], n); DataCopy(gm, ub, n))
KERNEL(raw_store, raw[0] += 1)
KERNEL(raw_store_if, if (gm.GetValue(0) > 0) raw[1] = 1)
KERNEL(raw_store_on_change, if (gm.GetValue(0) != gm.GetValue(0)) raw[1] = 1)
KERNEL(raw_store_on_state, SetSysWorkspace(x); if (GetSysWorkSpacePtr() != nullptr) raw[1] = 1)
KERNEL(polling, while (*(volatile __gm__ int*)x == 0) continue)
KERNEL(refreshing, while (raw[0] == 0) DataCacheCleanAndInvalid<int, CacheLine::SINGLE_CACHE_LINE>(gm))
KERNEL(reference, gm.SetValue(0, ub(0)))
KERNEL(ub_pointer, Duplicate(ub, *(__ubuf__ int*)ub.GetPhyAddr(), n))
KERNEL(global_variable, gm.SetValue(0, ++launches))
KERNEL(size_from_memory, pipe.InitBuffer(more, gm.GetValue(0)))
KERNEL(live_pipe, GetTPipePtr()->InitBuffer(more, n); gm.SetValue(0, more.Get<int>().GetValue(0)))
KERNEL(barrier, SyncAll())
"""


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("through_the_language", ""),
        ("raw_read", ""),
        ("raw_store", "one thread, all of UB"),
        ("raw_store_if", "one thread, all of UB"),
        ("raw_store_on_change", "one thread, all of UB"),
        ("raw_store_on_state", "one thread, all of UB"),
        ("polling", "one thread, all of UB"),
        ("refreshing", "one thread, all of UB"),
        ("reference", "one thread, all of UB"),
        ("ub_pointer", "one thread, all of UB"),
        ("global_variable", "one thread, all of UB"),
        ("size_from_memory", "all of UB"),
        ("live_pipe", "all of UB"),
        ("barrier", "resident blocks"),
    ],
)
@pytest.mark.slow(but_one_in=6)
def test_each_kernel_gets_the_mode_that_is_sound_for_it(kernels, name, needs):
    _, metadata = image.get_or_build(request_for(kernels[name]))
    found = {
        "one thread": metadata["has_scalar_thread"],
        "all of UB": metadata["footprint_cubin"] is None,
        "resident blocks": metadata["needs_resident_blocks"],
    }
    assert ", ".join(need for need, holds in found.items() if holds) == needs


@pytest.mark.parametrize("source", sorted(_paths.OPS.glob("*/kernel.asc")), ids=lambda path: path.parent.name)
@pytest.mark.slow
def test_every_shipped_kernel_runs_in_lockstep_with_little_stack(source):
    loaded = ascendc.load(source)
    outline = loaded._sources[0].outline
    plain = [name for name, entry in outline["entries"].items() if not entry["is_template"]]
    for instance in (*plain, *outline["instantiations"]):
        name, _, arguments = instance.partition("<")
        cubin, metadata = image.get_or_build(request_for(loaded[name], [arguments[:-1]] if arguments else []))
        assert cubin.startswith(b"\x7fELF")
        assert (metadata["has_scalar_thread"], metadata["footprint_cubin"] is None) == (False, False), instance
        # A product needs most registers for its sums, so its caller saves some.
        assert metadata["stack_bytes"] <= 1024 * metadata["multiplies"], instance
        assert metadata["launched_cores"] == 1 + metadata["multiplies"], instance


def test_what_only_the_host_has_is_a_build_error(load_source):
    source = '#include <vector>\n#include "kernel_operator.h"\n__global__ void entry() { std::vector<int> list; }'
    with pytest.raises(ascendc.BuildError, match=r"(?s)entry did not compile for CUDA.*kernel\.asc\(3\).*vector"):
        image.get_or_build(request_for(load_source(source).entry))

import pytest
import torch

import ascendc

# Each statement, and how its error starts.
USES = {
    "TQue<TPosition::CO1, 1> queue; pipe.InitBuffer(queue, 1, 512)": "This TPosition belongs to",
    "TBuf<TPosition::A1> buffer; pipe.InitBuffer(buffer, 512)": "This TPosition belongs to",
    "TSCM<TPosition::GM, 1> queue; pipe.InitBuffer(queue, 1, 512)": "This TPosition belongs to",
    "DataCopy(t, gm, Nd2NzParams{1, 16, 16, 0, 16, 16, 1, 0})": "Nd2NzParams needs",
    "InitConstValue(t, {1, 16, 0, half(0)})": "InitConstValue needs",
    "LoadData(t, t, {0, 1, 1, 0, 0, false, 0})": "LoadData needs",
    "LoadDataWithTranspose(t, t, {})": "LoadDataWithTranspose needs",
    "Mmad(t, t, t, {16, 16, 16, true, 0, false, false, false})": "Mmad needs",
    "FixpipeParamsV220 p; p.quantPre = QuantMode_t::F322F16; Fixpipe<half, half, CFG_NZ>(gm, t, p)": "Fixpipe needs",
    "FixpipeParams<half> p; p.nz2ndParams.nz2ndEn = true; Fixpipe(gm, t, p)": "Fixpipe needs",
    "load_cbuf_to_ca((__ca__ half*)0, (__cbuf__ half*)0, 0, 1, 1, 0, 0, false, inc)": "load_cbuf_to_ca needs",
    "Product p; REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), p.product, &p.tiling)": "Matmul needs",
    "Product p; p.product.SetTensorA(gm, true); p.product.IterateAll<false>(gm)": "Matmul needs",
    "CrossCoreSetFlag<2, PIPE_FIX>(0); SetFlag<HardEvent::M_MTE2>(0)": "Mode 2 of CrossCoreSetFlag joins",
    "SyncAll<false>()": "SyncAll<false> waits for",
}
SHARED_HEADER = """
#include "lib/matmul_intf.h"
using namespace matmul;
constexpr MatmulConfig kConfig = GetNormalConfig();
struct Product {
  using Operand = MatmulType<TPosition::GM, CubeFormat::ND, half, true, LayoutMode::NONE, true>;
  matmul::Matmul<Operand, Operand, Operand, Operand, kConfig> product;
  TCubeTiling tiling;
};
struct Helpers {
  TPipe pipe;
  TQue<TPosition::B2, 1> unused;
  LocalTensor<half> t;
  GlobalTensor<half> gm;
  void Store(float* x) { *x = 3; }
"""
SHARED_HEADER += "".join(f"  void Use{n}(int* x) {{ *x = {n}; {use}; }}\n" for n, use in enumerate(USES)) + "};\n"


VECTOR_KERNELS = """
__global__ void vector(float* x) { Helpers().Store(x); }
__global__ void copy(GM_ADDR x, bool as_matrix) {
  TPipe pipe;
  Stage<float> staged(x, 64);
  DataCopyEnhancedParams options;
  options.blockMode = BlockMode::BLOCK_MODE_MATRIX;
  if (as_matrix) DataCopy(*staged, (*staged)[8], {1, 1, 0, 0}, options);
  DataCopy(*staged, (*staged)[8], {1, 1, 0, 0}, {});
}
"""


@pytest.fixture(scope="module")
def kernels(build):
    return build(SHARED_HEADER + VECTOR_KERNELS)


def test_cube_code_that_is_not_used_does_no_harm(kernels, launch):
    assert launch(kernels.vector, torch.zeros(1))[0].item() == 3


def test_a_copy_may_have_enhanced_parameters_at_their_defaults(kernels, launch):
    assert launch(kernels.copy, torch.arange(16.0), False)[0].tolist() == 2 * list(range(8, 16))
    with pytest.raises(ascendc.KernelError, match="DataCopyEnhancedParams need the cube unit"):
        launch(kernels.copy, torch.arange(16.0), True)


def test_the_matmul_namespace_shows_the_language(load_source, stored):
    head = '#include "lib/matmul_intf.h"\nusing namespace matmul;\n'
    assert stored(load_source(head + "__global__ void k(int* out) { *out = GetBlockNum(); }").k) == 1


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, len(USES), 3))
def test_using_it_is_a_worded_error(build, first):
    """A build error is cut after some lines, so each build has only a few uses."""
    chosen = dict(enumerate(list(USES.values())[first : first + 3], first))
    with pytest.raises(ascendc.BuildError) as caught:
        build(SHARED_HEADER + "".join(f"__global__ void k{n}(int* x) {{ Helpers().Use{n}(x); }}\n" for n in chosen))
    for number, message in chosen.items():
        caught.match(rf"Use{number}\(.*\n(?:.*inlined from.*\n)*.*error.*{message} the cube unit")

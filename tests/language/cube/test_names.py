import pytest
import torch

import ascendc

SHARED_HEADER = """
#include "lib/matmul_intf.h"
constexpr MatmulConfig kConfig = GetNormalConfig();
template <class T>
struct Product {
  using Operand = matmul::MatmulType<TPosition::GM, CubeFormat::ND, T>;
  void Start() { REGIST_MATMUL_OBJ(GetTPipePtr(), GetSysWorkSpacePtr(), product, &tiling); }
  matmul::Matmul<Operand, Operand, Operand, Operand, kConfig> product;
  TCubeTiling tiling;
};
template <class T>
void Multiply(LocalTensor<T> t) {
  LoadData2dParams load;
  load.repeatTimes = 1;
  LoadData(t, t, load);
  Mmad(t, t, t, MmadParams{16, 16, 16});
}
"""


def test_cube_code_that_is_not_used_does_no_harm(build, launch):
    kernels = build(SHARED_HEADER + "__global__ void vector(float* x) { *x = 3; }")
    assert launch(kernels.vector, torch.zeros(1))[0].item() == 3


@pytest.mark.parametrize(
    ("use", "names"), [("Product<half>().Start()", ["Matmul"]), ("Multiply<half>({})", ["LoadData", "Mmad"])]
)
def test_using_it_is_a_worded_error(build, use, names):
    with pytest.raises(ascendc.BuildError) as caught:
        build(SHARED_HEADER + f"__global__ void cube() {{ {use}; }}")
    for name in names:
        caught.match(f"{name} needs the cube unit")

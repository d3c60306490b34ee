"""The cores of a mixed kernel: their indices, what each skips, and how they wait for each other."""

import pytest
import torch

import ascendc

# The last argument of some entries is a large tensor, because a launch with little data would stay on one thread.
SOURCE = """
#define MIXED(name, ...) __global__ void name(__VA_ARGS__) { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
int Place() { return 3 * get_block_idx() + (g_coreType == AIC ? 0 : 1 + GetSubBlockIdx()); }
GlobalTensor<int32_t> Cells(GM_ADDR memory) {
  GlobalTensor<int32_t> cells;
  cells.SetGlobalBuffer((__gm__ int32_t*)memory);
  return cells;
}

MIXED(indices, GM_ADDR out)
  const long values[] = {GetBlockIdx(), block_idx, get_subblockid(), GetTaskRation(), GetSubBlockNum(), GetBlockNum()};
  for (int index = 0; index < 6; ++index) Cells(out).SetValue(6 * Place() + index, values[index]);
}

// Each round, the cube core sums its vector cores' cells, and they each add their number to that sum.
MIXED(ping_pong, GM_ADDR memory, int rounds, GM_ADDR)
  const auto cells = Cells(memory)[3 * get_block_idx()];
  for (int round = 0; round < rounds; ++round) {
    if ASCEND_IS_AIC {
      cells.SetValue(0, (cells.GetValue(1) + cells.GetValue(2)) % 1000);
      CrossCoreSetFlag<2, PIPE_FIX>(5);
      CrossCoreWaitFlag(5);
    } else {
      wait_flag_dev(5);
      cells.SetValue(1 + GetSubBlockIdx(), cells.GetValue(0) + GetBlockIdx());
      ffts_cross_core_sync(PIPE_MTE3, 0x521);
    }
  }
}

// Each core reads the cell of the core `shift` places on, after a barrier of the given kind.
MIXED(rotate, GM_ADDR out, GM_ADDR memory, int kind, int shift, GM_ADDR)
  Cells(memory).SetValue(Place(), Place() + 1);
  if (kind == 0) SyncAll<false>();
  if (kind == 1) SyncAll();
  if (kind == 2) CrossCoreSetFlag<0, PIPE_MTE3>(1), CrossCoreWaitFlag(1);
  if (kind == 1 && g_coreType == AIC) return;
  Cells(out).SetValue(Place(), Cells(memory).GetValue((Place() + shift) % (3 * GetBlockNum())));
}

// One id serves mode 1, and then mode 2.
MIXED(two_modes, GM_ADDR memory)
  const auto cells = Cells(memory)[3 * get_block_idx()];
  if ASCEND_IS_AIC {
    CrossCoreWaitFlag(2);
    cells.SetValue(0, 7);
    CrossCoreSetFlag<2, PIPE_FIX>(1);
  } else {
    CrossCoreSetFlag<1, PIPE_MTE3>(1), CrossCoreWaitFlag(1);
    CrossCoreSetFlag<2, PIPE_MTE3>(2), CrossCoreWaitFlag(1);
    cells.SetValue(1 + GetSubBlockIdx(), cells.GetValue(0));
  }
}

// Nothing here asks which core it is on.
const static __gm__ int32_t kTable[8] = {1, 2, 3, 4, 5, 6, 7, 8};
MIXED(unguarded, GM_ADDR out)
  TPipe pipe;
  TBuf<TPosition::A1> l1;
  TBuf<> ub;
  pipe.InitBuffer(l1, 32), pipe.InitBuffer(ub, 32);
  DataCopy(l1.Get<int32_t>(), Cells((GM_ADDR)kTable), 8);
  DataCopy(ub.Get<int32_t>(), Cells((GM_ADDR)kTable), 8);
  Adds(ub.Get<int32_t>(), ub.Get<int32_t>(), 10, 8);
  DataCopy(Cells(out)[8 * Place()], l1.Get<int32_t>(), 8);
  DataCopy(Cells(out)[8 * Place()], ub.Get<int32_t>(), 8);
}

MIXED(one_leaves_early)
  if ASCEND_IS_AIC {
    CrossCoreWaitFlag(4);
    CrossCoreSetFlag<2, PIPE_FIX>(3);
  } else if (GetSubBlockIdx() == 0) {
    CrossCoreSetFlag<2, PIPE_MTE3>(4);
    CrossCoreWaitFlag(3);
  }
}

MIXED(one_faults, GM_ADDR)
  if (Place() == 5) Trap();
  SyncAll<false>();
}

MIXED(ub_to_l1)
  TPipe pipe;
  TBuf<TPosition::A1> l1;
  TBuf<> ub;
  pipe.InitBuffer(l1, 32), pipe.InitBuffer(ub, 32);
  DataCopy(l1.Get<int32_t>(), ub.Get<int32_t>(), 8);
}
"""
LARGE = torch.zeros(1 << 16)


@pytest.fixture(scope="module")
def kernels(build):
    return build(SOURCE)


def cells(*shape):
    return torch.zeros(*shape, dtype=torch.int32)


def test_indices(kernels, launch):
    (out,) = launch(kernels.indices, cells(4, 3, 6), blocks=4)
    expected = [[[b, b, 0, 1, 1, 4], [2 * b, b, 0, 2, 2, 4], [2 * b + 1, b, 1, 2, 2, 4]] for b in range(4)]
    assert out.tolist() == expected


@pytest.mark.parametrize("blocks", [1, 24, pytest.param(1500, marks=pytest.mark.only_on("host"))])
def test_mode_2_joins_a_cube_core_and_both_of_its_vector_cores(kernels, launch, blocks):
    out, _ = launch(kernels.ping_pong, cells(blocks, 3), 20, LARGE, blocks=blocks)
    numbers, expected = torch.arange(2 * blocks).view(blocks, 2), torch.zeros(blocks, 2)
    for _ in range(20):
        expected = expected.sum(1, keepdim=True) % 1000 + numbers
    assert out[:, 1:].tolist() == expected.tolist()


@pytest.mark.parametrize(("kind", "shift"), [(0, 4), (1, 3), (2, 3)])
def test_barriers(kernels, launch, kind, shift):
    out, *_ = launch(kernels.rotate, cells(24, 3), cells(72), kind, shift, LARGE, blocks=24)
    expected = torch.arange(1, 73).roll(-shift).view(24, 3)
    expected[:, 0] *= kind != 1
    assert out.tolist() == expected.tolist()


def test_a_wait_takes_the_mode_of_the_set_before_it(kernels, launch):
    assert launch(kernels.two_modes, cells(9), blocks=3)[0].tolist() == [7] * 9


def test_each_core_skips_the_work_of_the_other_kind(kernels, launch):
    (out,) = launch(kernels.unguarded, cells(3, 8))
    assert out.tolist() == [list(range(1, 9)), list(range(11, 19)), list(range(11, 19))]


def test_a_deadlock_says_who_waits_for_what(kernels):
    with pytest.raises(ascendc.KernelError, match=r"\[deadlock\]") as caught:
        kernels.one_leaves_early[3]()
    caught.match(r"kernel\.asc:\d+: .*waits for vector core 1 of its block to set flag 4.*\n.*on its cube core")
    caught.match(r"kernel\.asc:\d+: .*waits for its cube core to set flag 3.*\n.*on its vector core 0")


def test_a_fault_names_its_core_and_not_those_that_waited(kernels, launch):
    with pytest.raises(ascendc.KernelError, match=r"Trap.*\n.*block 1 of 4, on its vector core 1$"):
        launch(kernels.one_faults, LARGE, blocks=4)


def test_a_copy_between_the_two_kinds_is_a_fault(kernels):
    with pytest.raises(ascendc.KernelError, match="cannot copy from UB to L1"):
        kernels.ub_to_l1[1]()

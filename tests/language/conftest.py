import textwrap

import pytest
import torch

import ascendc

# Every entry takes GM_ADDRs that Stage copies into UB whole, and back again afterwards.
PRELUDE = """
#include "kernel_operator.h"
using namespace AscendC;

template <class T>
struct Stage {
  Stage(GM_ADDR memory, uint32_t bytes) : bytes(bytes) {
    TBuf<> buffer;
    GetTPipePtr()->InitBuffer(buffer, bytes);
    raw = buffer.Get<uint8_t>();
    gm.SetGlobalBuffer(memory);
    DataCopyPad(raw, gm, {1, bytes, 0, 0, 0}, {});
  }
  ~Stage() { DataCopyPad(gm, raw, {1, bytes, 0, 0, 0}); }
  LocalTensor<T> operator*() const { return raw.template ReinterpretCast<T>(); }

  uint32_t bytes;
  GlobalTensor<uint8_t> gm;
  LocalTensor<uint8_t> raw;
};
#line 1
"""


@pytest.fixture(scope="session")
def build(load_source):
    """As load_source, with the language and Stage in scope."""
    return lambda text, **options: load_source(PRELUDE + textwrap.dedent(text).lstrip("\n"), **options)


@pytest.fixture(scope="session")
def launch():
    """Runs an entry on copies of CPU tensors, and returns each as the kernel left it."""

    def run(entry, *arguments, blocks=1):
        moved = [it.npu() if isinstance(it, torch.Tensor) else it for it in arguments]
        entry[blocks](*moved)
        return [it.cpu() for it in moved if isinstance(it, torch.Tensor)]

    return run


@pytest.fixture(scope="session")
def assert_same():
    """Equal to the bit, but for which NaN it is."""

    def check(actual, expected):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
        if actual.is_floating_point():
            assert torch.equal(actual.signbit() | actual.isnan(), expected.signbit() | expected.isnan())

    return check


@pytest.fixture(scope="session")
def assert_faults():
    """The entry is written on one line of `source`, and its fault must cite that line."""

    def check(kernels, source, name, message, *arguments):
        lines = textwrap.dedent(source).lstrip("\n").splitlines()
        line = next(number for number, text in enumerate(lines, 1) if f"({name}," in text)
        with pytest.raises(ascendc.KernelError, match=rf"kernel\.asc:{line}: {message}"):
            kernels[name][3](*arguments)

    return check

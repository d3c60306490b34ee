"""torch's own operator database in float32, run eagerly and replayed, against the CPU."""

import random
import warnings

import numpy as np
import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from bridge.opinfo_exceptions import NOT_CAPTURABLE, NOT_EAGER
from support import capture

pytestmark = pytest.mark.torch_internals

SAMPLES_PER_ENTRY = 6
SEED = 42  # What the database's random entries seed themselves with.
INPUT_SEED = 1234  # What it draws each sample from.
ENTRIES = {
    ".".join(filter(None, [info.name, info.variant_test_name])): info
    for info in op_db
    if torch.float32 in info.supported_dtypes("cpu") and not info.name.startswith("jiterator")  # Those need CUDA.
}


@pytest.fixture(autouse=True)
def _quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def seed(value):
    """torch.manual_seed also formats a traceback for each idle backend, which takes longer than most samples."""
    torch.default_generator.manual_seed(value)
    torch.npu.manual_seed_all(value)


class Sample:
    """One call, on the CPU and on npu copies that keep its tensors' strides, offsets and aliasing."""

    def __init__(self, info, sample):
        self.info, self.storages = info, {}
        on_cpu = ((sample.input, *sample.args), sample.kwargs)
        self.on_npu = pytree.tree_map(self._to_npu, on_cpu, is_leaf=lambda value: isinstance(value, torch.Size))
        self.expected = self._call(on_cpu)

    def _to_npu(self, value):
        if isinstance(value, torch.Tensor):
            if value.layout != torch.strided:
                return value.npu()
            storage = value.untyped_storage()
            if id(storage) not in self.storages:
                self.storages[id(storage)] = storage, torch.empty(0, dtype=torch.uint8).set_(storage).npu()
            memory = self.storages[id(storage)][1].untyped_storage()
            empty = torch.empty(0, dtype=value.dtype, device="npu")
            return empty.set_(memory, value.storage_offset(), value.shape, value.stride())
        return "npu" if isinstance(value, str | torch.device) and str(value) == "cpu" else value

    def _call(self, arguments):
        seed(SEED)
        return self.info(*arguments[0], **arguments[1])

    def run(self):
        return self._call(self.on_npu)

    def replay(self):
        """Captures with the inputs blanked, so that a value read during the capture shows as a wrong result."""
        memories = [memory for _, memory in self.storages.values()]
        saved = [memory.clone() for memory in memories]
        for memory in memories:
            memory.zero_()
        seed(SEED)
        graph, result = capture(self.run)
        for _ in range(2):
            for memory, values in zip(memories, saved, strict=True):
                memory.copy_(values)
            seed(SEED)
            graph.replay()
        return result

    def check(self, actual):
        for found, expected in zip(pytree.tree_leaves(actual), pytree.tree_leaves(self.expected), strict=True):
            if not isinstance(expected, torch.Tensor):
                assert found == pytest.approx(expected, nan_ok=True)
            elif "empty" in self.info.name:
                assert (found.shape, found.stride(), found.dtype) == (expected.shape, expected.stride(), expected.dtype)
            else:
                torch.testing.assert_close(found.cpu(), expected, rtol=1e-4, atol=1e-4, equal_nan=True)


def samples_of(name):
    """Those of `info.sample_inputs`, which spends a tenth of a second searching the stack for a unittest case."""
    info = ENTRIES[name]
    inputs = iter(info.sample_inputs_func(info, "cpu", torch.float32, False))
    for _ in range(SAMPLES_PER_ENTRY):
        for seed_with in (seed, random.seed, np.random.seed):
            seed_with(INPUT_SEED)
        if (sample := next(inputs, None)) is None:
            return
        yield Sample(info, sample)


@pytest.mark.parametrize("name", [name for name in ENTRIES if name not in NOT_EAGER])
def test_eager_equals_cpu(name):
    for sample in samples_of(name):
        sample.check(sample.run())


@pytest.mark.parametrize("name", [name for name in ENTRIES if name in NOT_EAGER])
def test_what_does_not_run_raises(name):
    with pytest.raises(RuntimeError):
        [sample.run() for sample in samples_of(name)]


@pytest.mark.parametrize("name", [name for name in ENTRIES if name not in NOT_EAGER])
def test_replay_equals_cpu_or_capture_refuses(name):
    for sample in samples_of(name):
        try:
            result = sample.replay()
        except RuntimeError as error:
            if name not in NOT_CAPTURABLE or "error code 1070" not in str(error):
                raise
        else:
            sample.check(result)


def test_the_exceptions_are_few():
    assert len(ENTRIES.keys() - NOT_EAGER.keys()) >= 660
    assert len(ENTRIES.keys() - NOT_EAGER.keys() - NOT_CAPTURABLE.keys()) >= 600

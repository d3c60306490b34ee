"""torch's own operator database in float32, run eagerly and replayed, against the device that backs the npu."""

import random
import warnings

import numpy as np
import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from bridge import opinfo_exceptions as exceptions
from support import ENGINE, capture

pytestmark = [pytest.mark.torch_internals, pytest.mark.slow(but_one_in=20)]

ON_CUDA = ENGINE == "cuda"
NOT_EAGER = exceptions.NOT_EAGER | (exceptions.NOT_EAGER_ON_CUDA if ON_CUDA else {})
SAMPLES_PER_ENTRY = 6
SEED = 42  # What the database's random entries seed themselves with.
INPUT_SEED = 1234  # The seed from which the database draws each sample.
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


def moved(arguments, device, storages):
    def move(value):
        if isinstance(value, torch.Tensor):
            if value.layout != torch.strided:
                return value.to(device)
            storage = value.untyped_storage()
            if id(storage) not in storages:
                storages[id(storage)] = storage, torch.empty(0, dtype=torch.uint8).set_(storage).to(device)
            memory = storages[id(storage)][1].untyped_storage()
            empty = torch.empty(0, dtype=value.dtype, device=device)
            return empty.set_(memory, value.storage_offset(), value.shape, value.stride())
        return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value

    return pytree.tree_map(move, arguments, is_leaf=lambda value: isinstance(value, torch.Size))


class Sample:
    """One call, on the backing device and on npu copies that keep its tensors' strides, offsets and aliasing."""

    def __init__(self, info, sample):
        self.info, self.storages = info, {}
        on_cpu = ((sample.input, *sample.args), sample.kwargs)
        self.on_npu = moved(on_cpu, "npu", self.storages)
        self.expected = self._call(moved(on_cpu, "cuda", {}) if ON_CUDA else on_cpu)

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
                torch.testing.assert_close(found.cpu(), expected.cpu(), rtol=1e-4, atol=1e-4, equal_nan=True)


def samples_of(name):
    """Avoids `info.sample_inputs`, which spends a tenth of a second searching the stack for a unittest case."""
    info = ENTRIES[name]
    inputs = iter(info.sample_inputs_func(info, "cpu", torch.float32, False))
    for _ in range(SAMPLES_PER_ENTRY):
        for seed_with in (seed, random.seed, np.random.seed):
            seed_with(INPUT_SEED)
        if (sample := next(inputs, None)) is None:
            return
        yield Sample(info, sample)


@pytest.mark.parametrize("name", [name for name in ENTRIES if name not in NOT_EAGER])
def test_eager_equals_the_backing_device(name):
    for sample in samples_of(name):
        sample.check(sample.run())


@pytest.mark.parametrize("name", [name for name in ENTRIES if name in NOT_EAGER])
def test_what_does_not_run_raises(name):
    with pytest.raises(RuntimeError):
        [sample.run() for sample in samples_of(name)]


@pytest.mark.parametrize("name", [name for name in ENTRIES if name not in NOT_EAGER])
def test_replay_equals_the_backing_device_or_capture_refuses(name):
    for sample in samples_of(name):
        try:
            result = sample.replay()
        except RuntimeError as error:
            is_refused = name in exceptions.NOT_CAPTURABLE and "error code 1070" in str(error)
            is_refused_by_cuda = name in exceptions.NOT_CAPTURABLE_ON_CUDA and "captured on the cuda engine" in str(
                error
            )
            if not is_refused and not is_refused_by_cuda:
                raise
        else:
            sample.check(result)


def test_the_exceptions_are_few():
    assert len(ENTRIES.keys() - exceptions.NOT_EAGER.keys()) >= 660
    assert len(ENTRIES.keys() - exceptions.NOT_EAGER.keys() - exceptions.NOT_CAPTURABLE.keys()) >= 600

import pytest
import torch

from ops import cases
from ops.cases import FLOATS, make

cache_write = torch.ops.ascendc_ops.ascendc_cache_write


def check(memory, slots, view=lambda memory: memory, slot_dtype=torch.int64):
    """Compares all of the memory that the cache is a view of."""
    wanted = memory.cpu()
    values = make((len(slots), *view(memory).shape[1:]), memory.dtype)
    for slot, row in zip(slots, values.cpu(), strict=True):
        if 0 <= slot < len(view(wanted)):
            view(wanted)[slot] = row
    assert cache_write(values, torch.tensor(slots, dtype=slot_dtype, device="npu"), view(memory)) is None
    assert torch.equal(memory.cpu(), wanted)


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("slot_dtype", [torch.int32, torch.int64], ids=str)
def test_rows_of_any_shape(dtype, slot_dtype):
    for row in [(), (0,), (1,), (7,), (4, 16), (1025,)]:
        for slots in ([], [-1], list(range(-3, 153)), (torch.randperm(160)[:70] - 5).tolist()):
            check(make((150, *row), dtype), slots, slot_dtype=slot_dtype)
    check(make((4, 100_001), dtype), [3, 4, 0, 1], slot_dtype=slot_dtype)
    check(make((0, 5), dtype), [0], slot_dtype=slot_dtype)


def test_slots_far_out_of_range_do_not_wrap():
    check(make((4, 8)), [2**32, 2**32 + 1, -(2**32), 2**63 - 1, -(2**63), 2**61, 2])


VIEWS = {
    "some slots": lambda memory: memory[2:-1:2],
    "one of keys and values": lambda memory: memory[:, 1],
    "slots not outermost": lambda memory: memory.transpose(0, 2),
    "a part of each head": lambda memory: memory[..., 3:8],
    "a part of some heads": lambda memory: memory[:, :, 1:4, :5],
    "no two axes merge": lambda memory: memory[:, :2, 1:4, ::2],
    "transposed": lambda memory: memory.mT,
    "one element": lambda memory: memory[:, 1, 2, 3],
}


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_is_written_and_nothing_beside_it(view):
    check(make((9, 3, 70, 11), torch.half), [8, 0, 1, 2, 3, -1, 9, 5], view)


def test_a_sliced_cache_is_not_copied():
    cache, values, slots = make((500, 2, 8, 64))[:, 0, :, :32], make((3, 8, 32)), torch.arange(3, device="npu")
    assert cases.peak_bytes(lambda: cache_write(values, slots, cache)) == 0


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("width", [4, 20_000])
def test_duplicate_slots_corrupt_no_other_row(width):
    cache, values = torch.zeros(4, width, device="npu"), make((6, width))
    cache_write(values, torch.tensor([1, 2, 1, 1, 0, 1], device="npu"), cache)
    assert torch.equal(cache[[0, 2, 3]], torch.stack([values[4], values[1], torch.zeros_like(values[0])]))


def test_values_that_are_the_cache():
    cache = make((6, 3000))
    wanted = cache.flip(0)
    cache_write(cache, torch.arange(5, -1, -1, device="npu"), cache)
    assert torch.equal(cache, wanted)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"slots": lambda tensor: tensor.float()},
            "'slots' must be a 1-d int32 or int64 tensor, but got torch.float32",
        ),
        ({"slots": lambda tensor: tensor[None]}, r"'slots' must be a 1-d .* of shape \[1, 2\]"),
        ({"slots": lambda tensor: tensor.cpu()}, "'slots' must be on npu"),
        ({"values": lambda tensor: tensor.half()}, "'values' must have the cache's dtype"),
        ({"values": lambda tensor: tensor[:1]}, r"'values' must have one row of the cache for each slot, \[2, 3\]"),
        ({"cache": lambda tensor: tensor[0, 0]}, "'cache' must have a dimension of slots"),
        ({"cache": lambda tensor: tensor[0].expand(4, 3)}, "'cache' is expanded"),
    ],
)
def test_wrong_arguments(change, message):
    arguments = {"values": make((2, 3)), "slots": torch.arange(2, device="npu"), "cache": make((4, 3))}
    with pytest.raises(RuntimeError, match=f"ascendc_cache_write: argument {message}"):
        cache_write(**arguments | {name: function(arguments[name]) for name, function in change.items()})

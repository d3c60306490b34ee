import operator

import pytest
import torch

from ascendc.backends._inductor import generated

pytestmark = pytest.mark.torch_internals


@pytest.mark.parametrize(("size", "stride"), [((), ()), ((3, 2), (1, 4)), ((0, 2), (2, 1)), ((2,) * 9, (1,) * 9)])
def test_a_tensor_is_made_as_asked(size, stride):
    made = generated.tensor_maker(0, torch.bfloat16)(size, stride)
    assert (made.shape, made.stride(), made.dtype, str(made.device)) == (size, stride, torch.bfloat16, "npu:0")


def test_its_errors_are_torchs_own():
    make = generated.tensor_maker(0, torch.float32)
    with pytest.raises(torch.OutOfMemoryError):
        make((1 << 45,), (1,))
    with pytest.raises(RuntimeError, match="negative dimension"):
        make((-1,), (1,))


def test_the_names_that_dumped_code_calls_still_exist():
    for name in ("aligning", "cuda_stream", "extern_kernels.mm", "Kernels.launcher", "refusing_overlaps", "replayed"):
        assert callable(operator.attrgetter(name)(generated))


def test_the_signature_that_the_first_release_dumped_still_replays():
    fields = {
        "input_names": ["arg0_1"],
        "unused_inputs": [],
        "static_inputs": [],
        "mutated_inputs": [],
        "fixed_shape_inputs": [0],
        "addressed_inputs": [],
        "reads_storage_offsets": False,
        "obstacle_to_capture": None,
        "is_inference": True,
        "device": 0,
    }
    call = generated.replayed(lambda inputs: [inputs[0] + 1], fields)
    for value in (1.0, 2.0, 3.0):
        assert call([torch.full([2], value, device="npu")])[0].tolist() == [value + 1] * 2

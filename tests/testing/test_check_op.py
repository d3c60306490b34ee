"""Each check, proven on an op that is broken in just that way."""

import itertools
import re

import pytest
import torch

import ascendc
from ascendc.testing import check_op
from ascendc.testing._check_op import CHECKS, run_checks
from ascendc.testing._op_under_test import OpUnderTest

pytestmark = pytest.mark.torch_internals

_names = (f"check_op_tests::op{number}" for number in itertools.count())


def like_x(x: torch.Tensor) -> torch.Tensor:
    return x.new_empty(x.shape)


def double(y, x):
    y.copy_(x * 2)


def one_tensor(make, shape):
    yield (make(shape),)


def declare(launch=double, allocate=like_x, reference=lambda x: x * 2, samples=one_tensor, **options):
    op = ascendc.op(next(_names), **{"dtypes": [torch.float32], **options})(allocate)
    op.launch(launch)
    op.reference(reference)
    op.samples(samples)
    return op


def failure_of(op, check):
    """The text of a check that must fail, on an op whose plain values may well be right."""
    report = run_checks(OpUnderTest(op), None, [check])
    assert not report.passed
    return str(report)


def test_a_right_op_passes_every_check_and_leaves_the_process_as_it_was():
    op, state = declare(dtypes=[torch.bfloat16, torch.int32]), (torch.get_rng_state(), torch.npu.get_rng_state())
    op.register_autograd(lambda ctx, grad: grad * 2)
    report = check_op(op)
    assert all(report.outcomes[check, torch.bfloat16].cases for check in CHECKS)
    assert re.search(r"gradients +5 ok +no float inputs", str(report))
    torch.testing.assert_close((torch.get_rng_state(), torch.npu.get_rng_state()), state)
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.only_on("host")
def test_a_dropped_tail_gives_the_smallest_input_the_elements_and_a_command():
    def whole_blocks_only(y, x):
        count = max(1, x.numel() // 8 * 8)
        y.view(-1)[:count] = x.view(-1)[:count] * 2

    op = declare(whole_blocks_only)
    assert re.search(r"24 of the 28 bytes of its output 0.*\[unwritten-output\]", failure_of(op, "values"))
    with pytest.raises(AssertionError) as failure, ascendc.check(ignore="unwritten-output"):
        check_op(op)
    text = str(failure.value)
    assert re.search(r"values +FAILED", text)
    assert "Smallest failing input: x=float32[7]" in text
    assert re.search(r"differs in 6 of 7 elements.*\n +The first are:\n +\[1\]: got nan, expected", text)
    assert "never have been written" in text
    assert re.search(r"Reproduce: pytest \S+test_a_dropped_tail", text)


@pytest.mark.only_on("host")
def test_a_write_past_the_end(load_source):
    kernels = load_source("""
        __global__ void poke(GM_ADDR y, int64_t length) {
          AscendC::GlobalTensor<float> target;
          target.SetGlobalBuffer((float*)y);
          target.SetValue(length, 0);
        }
    """)
    op = declare(lambda y, x: (double(y, x), kernels.poke[1](y, y.numel())))
    assert "kernel.asc:4: SetValue: writes 4 bytes at offset 4 of argument 'y'" in failure_of(op, "values")


def _only_float32(y, x):
    if x.dtype != torch.float32:
        raise RuntimeError("no half")
    double(y, x)


def _wrong_when(condition):
    return lambda y, x: y.copy_(x * (3 if condition(x) else 2))


def _one_wrong_element(y, x):
    double(y, x)
    y.view(-1)[500_000:500_001] += 0.01


@pytest.mark.parametrize(
    ("broken", "check", "message"),
    [
        ({"launch": _only_float32, "dtypes": [torch.float32, torch.half]}, "values", "in float16:(?s:.*)no half"),
        ({"launch": _wrong_when(lambda x: ascendc.platform().blocks == 1)}, "values", r"blocks = 1\n"),
        ({"launch": _wrong_when(lambda x: ascendc.platform().blocks == 48)}, "values", r"blocks = 48\n"),
        ({"launch": _wrong_when(lambda x: x.numel() == 2049)}, "values", r"x=float32\[2049\]"),
        ({"launch": _one_wrong_element}, "values", r"1 of 1000003 elements(?s:.*)\[500000\]"),
        pytest.param(
            {"launch": lambda y, x: y.copy_(x.mul_(2))},
            "values",
            "writes to argument 'x' .*undeclared-mutation",
            marks=pytest.mark.only_on("host"),
        ),
        ({"reference": lambda x: (x * 2).double()}, "values", r"is float32\[0\], but float64\[0\] was expected"),
        ({"reference": lambda x: x.oops}, "values", "The reference raised AttributeError"),
        ({"samples": lambda make, shape: []}, "values", "No case ran"),
        (
            {"samples": lambda make, shape: [(make(shape), 1 / 0)]},
            "values",
            "samples for shape(?s:.*)ZeroDivisionError",
        ),
        ({"samples": lambda make, shape: [(make(shape, dtype=torch.half),)]}, "values", "must yield a float32 tensor"),
        ({"samples": lambda make, shape: [(make(shape[1]),)]}, "values", r'(?s)check_op.py", line.*yield nothing'),
        ({"reference": lambda x: x.mul_(2)}, "values", "reference writes to 'x'"),
        ({"launch": lambda y, x: y.view(-1).copy_(x.view(-1) * 2), "strided": ["x"]}, "views", "as transposed views"),
        ({"launch": _wrong_when(lambda x: x.data_ptr() % 32)}, "views", "as offset views"),
        ({"launch": _wrong_when(lambda x: not x.is_contiguous()), "strided": ["x"]}, "views", "as strided views"),
        ({"launch": lambda y, x: y.copy_(x.mul_(2))}, "opcheck", "test_schema"),
        ({"launch": lambda y, x: y.copy_(x * 2 + 0 * x.sum().item())}, "replay", "stream is captured"),
    ],
)
def test_a_broken_op_fails_its_check(broken, check, message):
    assert re.search(message, failure_of(declare(**broken), check))


def test_an_empty_input_that_crashes():
    def average(x: torch.Tensor) -> torch.Tensor:
        return x.new_empty(())

    op = declare(lambda y, x: y.copy_(x.sum() * (1 / x.numel())), average, lambda x: x.mean())
    assert re.search(r"x=float32\[0\](?s:.*)ZeroDivisionError", failure_of(op, "values"))


def test_a_wrong_gradient():
    op = declare()
    op.register_autograd(lambda ctx, grad: grad * 2.01)
    assert "the gradient of 'x' differs in" in failure_of(op, "gradients")


@pytest.mark.only_on("host")
def test_a_launch_on_a_stream_outside_the_capture():
    def elsewhere(y, x):
        with torch.npu.stream(torch.npu.default_stream()):
            double(y, x)

    op = declare(elsewhere)
    assert run_checks(OpUnderTest(op), None, ["values"]).passed
    for check in ("replay", "make_graphed_callables", "npugraph_ex"):
        assert "[outside-capture]" in failure_of(op, check)


def test_a_backward_that_cannot_be_captured():
    op = declare()
    op.register_autograd(lambda ctx, grad: grad * 2 + 0 * grad.sum().item())
    assert run_checks(OpUnderTest(op), None, ["gradients", "replay"]).passed
    assert re.search(r"backward(?s:.*)stream is captured", failure_of(op, "make_graphed_callables"))


def test_a_meta_kernel_that_fixes_a_size():
    def concrete(x: torch.Tensor) -> torch.Tensor:
        return x.new_empty([int(size) for size in x.shape])

    assert "needed another compilation" in failure_of(declare(allocate=concrete), "npugraph_ex")


def test_an_op_from_torch_ops_whose_meta_kernel_has_other_strides():
    library = torch.library.Library("check_op_tests", "FRAGMENT")
    library.define("foreign(Tensor x, *, float factor) -> Tensor")
    library.impl("foreign", lambda x, *, factor: x.contiguous() * factor, "PrivateUse1")
    library.impl("foreign", lambda x, *, factor: torch.empty_like(x), "Meta")
    op = torch.ops.check_op_tests.foreign
    with pytest.raises(TypeError, match="without its reference and samples and dtypes"):
        check_op(op)
    with pytest.raises(AssertionError, match=r"Meta kernel promises float32\[3, 5\] with strides \[1, 3\]") as failure:
        check_op(
            op,
            reference=lambda x, *, factor: x * factor,
            samples=lambda make, shape: [(make(shape), 1.5)],
            dtypes=[torch.float32],
        )
    assert re.findall(r"(\w+) +FAILED", str(failure.value)) == ["meta"]


def test_tolerances_can_be_widened_and_tightened():
    sloppy = declare(lambda y, x: y.copy_(x * 2.001))
    assert "rtol 0.0001" in failure_of(sloppy, "values")
    assert run_checks(OpUnderTest(sloppy, rtol=1e-3), None, ["values"]).passed
    nearly = declare(lambda y, x: y.copy_(x * 2.00001))
    assert not run_checks(OpUnderTest(nearly, rtol=0, atol=0), None, ["values"]).passed


def test_samples_may_turn_shapes_down():
    op = declare(samples=lambda make, shape: [(make(shape),)] if shape[-1] == 130 else [])
    assert run_checks(OpUnderTest(op), None, ["values", "views", "replay"]).outcomes["replay", torch.float32].cases == 1


def test_a_reference_that_forgets_to_work_in_place():
    def bump(x: torch.Tensor) -> None:
        pass

    op = declare(lambda x: None, bump, lambda x: x + 1, mutates=["x"])
    assert "must write in place" in failure_of(op, "values")


def test_an_op_may_give_nan():
    assert run_checks(
        OpUnderTest(declare(lambda y, x: y.copy_(x.sqrt()), reference=torch.sqrt)), None, ["opcheck"]
    ).passed


def test_samples_keep_their_strides():
    def expanded(make, shape):
        yield (make(1).expand(shape),)

    op = declare(_wrong_when(lambda x: 0 in x.stride()), samples=expanded, strided=["x"])
    assert "the output differs in" in failure_of(op, "values")


def test_the_table_says_what_was_left_out():
    def contiguous_only(x: torch.Tensor) -> torch.Tensor:
        if not x.is_contiguous():
            raise RuntimeError("x must be contiguous")
        return torch.empty_like(x)

    op = declare(allocate=contiguous_only, samples=lambda make, shape: [(make((4, 8)),)], strided=["x"])
    table = str(run_checks(OpUnderTest(op), None, ["values", "views"]))
    assert re.search(r"values +\d+ ok, all of one shape\n +views +5 ok, refuses strides", table)


def test_an_integer_that_follows_the_shape_from_one_to_two():
    def head(x: torch.Tensor, n: int) -> torch.Tensor:
        return x.new_empty(n, x.shape[1])

    op = declare(lambda y, x, n: y.copy_(x[:n]), head, lambda x, n: x[:n], lambda make, s: [(make(s), s[0] // 8)])
    assert run_checks(OpUnderTest(op), None, ["npugraph_ex"]).passed

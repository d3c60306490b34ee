"""The passes remove copies without changing results or aliasing."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascendc_ops  # noqa: F401
from backends.compiling import compiled, ops_run_by, randn

pytestmark = pytest.mark.torch_internals

ops = torch.ops.ascendc_ops


def assign_rows(cache, rows, slots):
    cache[slots] = rows


def assign_slice(cache, rows, slots):
    cache[1:3] = rows


def write_layers(cache, rows, slots):
    for layer in cache.view(2, -1, 8).unbind():
        ops.ascendc_cache_write(rows, slots, layer)


WRITES = {
    "index_put": assign_rows,
    "slice": assign_slice,
    "index_copy": lambda cache, rows, slots: cache.index_copy_(0, slots, rows),
    "index_copy on a layer": lambda cache, rows, slots: cache.view(2, -1, 8)[1].index_copy_(0, slots, rows),
    "custom op": lambda cache, rows, slots: ops.ascendc_cache_write(rows, slots, cache),
    "custom op on each layer": write_layers,
}


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_mutated_cache_is_never_copied(write, dynamic):
    def step(cache, rows, slots):
        write(cache, rows, slots)
        return cache[:4].sum(0)

    cache, function = torch.zeros(1 << 16, 8, device="npu"), compiled(step, dynamic=dynamic)
    expected = cache.clone()
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    for slots in ([0, 2], [3, 1]):
        arguments = randn(2, 8), torch.tensor(slots, device="npu")
        assert torch.equal(function(cache, *arguments), step(expected, *arguments))
    assert torch.npu.max_memory_allocated() - before < cache.nbytes // 4
    assert torch.equal(cache, expected)


def test_the_in_place_passes_can_be_switched_off():
    def work(x, total):
        total.add_(x.sin().mul(2))

    inputs = randn(4), randn(4)
    assert ops_run_by(work, *inputs) == ["sin", "mul_.Tensor", "add_.Tensor"]
    off = ops_run_by(work, *inputs, inplace_pass=False, input_inplace_pass=False)
    assert off == ["sin", "mul.Tensor", "add.Tensor", "copy_"]


def test_noops_are_removed():
    def work(x):
        return x.clone().view(x.shape)[:].sin()

    assert ops_run_by(work, randn(3, 4)) == ["sin"]
    assert "clone" in ops_run_by(work, randn(3, 4), remove_noop_ops=False)


def test_producers_write_into_the_result_of_a_cat():
    def work(x, weight):
        return torch.cat([x.sin(), x @ weight, x + 1], -1)

    inputs = randn(3, 4), randn(4, 5)
    assert "cat" not in ops_run_by(work, *inputs)
    assert "cat" in ops_run_by(work, *inputs, remove_cat_ops=False)
    torch.testing.assert_close(compiled(work)(*inputs), work(*inputs))


STEPS = [
    "{a} + {b}",
    "{a}.clone()",
    "{a}.t()",
    "{a}.sin()",
    "{a}[:]",
    "{a}.add_({b} * 2)",
    "{a}.mul_(0.5)",
    "{a}.copy_({b} + 1)",
    "({a}[1].copy_({b}[2] + 1), {a})[1]",
    "({a}[:, 1:3].neg_(), {b})[1]",
    "torch.cat([{a}[:2] + 1, {b}[2:].cos()])",
    "{a}.index_copy(0, slots, {b}[:2])",
    "{a}.index_copy_(0, slots, {b}[:2] + 1)",
    "(ops.ascendc_cache_write({b}[:2] + 1, slots, {a}.view(4, 4)), {a})[1] if {a}.is_contiguous() else {a}",
]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.data())
@pytest.mark.slow
def test_random_programs_of_views_and_writes_equal_eager(data):
    torch.compiler.reset()
    names, lines = ["x", "y"], []
    for number in range(data.draw(st.integers(3, 8))):
        a, b = (data.draw(st.sampled_from(names)) for _ in range(2))
        lines.append(f"v{number} = " + data.draw(st.sampled_from(STEPS)).format(a=a, b=b))
        names.append(f"v{number}")
    results = data.draw(st.lists(st.sampled_from(names), min_size=1, max_size=3))
    scope = {"torch": torch, "ops": ops}
    exec("def work(x, y, slots):\n " + "\n ".join([*lines, f"return [{', '.join(results)}]"]), scope)
    function, slots = compiled(scope["work"], dynamic=False), torch.tensor([3, 0], device="npu")
    given, copies = zip(*((x, x.clone()) for x in (randn(3, 4, 4)[1], randn(4, 4).t())), strict=True)
    for _ in range(2):
        found, expected = function(*given, slots), scope["work"](*copies, slots)
        torch.testing.assert_close((found, given), (expected, copies))
    for result in (*found, *expected):  # What aliases in eager must alias here, and nothing else.
        result.add_(1)
    torch.testing.assert_close((found, given), (expected, copies))


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize("options", [{}, {"input_inplace_pass": False, "inplace_pass": False}])
def test_several_writes_to_a_cache_that_starts_within_its_storage(dynamic, options):
    def write(keys, slots, layer):
        ops.ascendc_cache_write(keys, slots, layer[0])
        ops.ascendc_cache_write(keys * 2, slots, layer[1])

    function, slots = compiled(write, dynamic=dynamic, options=options), torch.tensor([0, 2], device="npu")
    found, expected = (torch.zeros(4, 2, 6, 8, device="npu") for _ in range(2))
    for layer in (1, 0, 3):
        keys = randn(2, 8)
        function(keys, slots, found[layer]), write(keys, slots, expected[layer])
    assert torch.equal(found, expected)


def test_what_another_library_returns_is_not_overwritten():
    table = torch.ones(4, device="npu")
    with torch.library._scoped_library("pass_tests", "FRAGMENT") as library:
        library.define("table(Tensor x) -> Tensor")
        library.impl("table", lambda x: table, "PrivateUse1")
        library.impl("table", torch.empty_like, "Meta")
        function = compiled(lambda x: torch.ops.pass_tests.table(x) * 2)
        assert [function(randn(4)).tolist() for _ in range(2)] == [[2] * 4] * 2

"""Functions under cache_compile give eager's results, whether compiled or loaded."""

import copy
import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

import ascendc
import ascendc_ops  # noqa: F401
from backends.compiling import captures, count, randn
from support import run_python

pytestmark = pytest.mark.torch_internals

CALLS = 0


@dataclasses.dataclass
class Result:
    value: torch.Tensor
    rows: int


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(8, 8), nn.RMSNorm(8, 1e-6)

    def forward(self, x, *, scale=2.0):
        return self.norm(self.linear(x)) * scale


def hits_and_misses():
    return count("cache_hits"), count("cache_misses")


@pytest.mark.slow
def test_a_second_process_neither_traces_nor_compiles_and_still_captures(tmp_path):
    code = """
        import sys, torch, ascendc, ascendc.npu
        from torch._dynamo.utils import counters
        model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.RMSNorm(8, 1e-6), torch.nn.GELU()).npu()
        fast = ascendc.cache_compile(model, cache_dir="cache")
        for rows in (3, 5, 3):
            x = torch.randn(rows, 8, device="npu")
            torch.testing.assert_close(fast(x), model(x))
        print(counters["aot_autograd"]["total"], counters["stats"]["calls_captured"], dict(ascendc.backends.counters()))
    """
    cold, warm = (run_python(code, cwd=tmp_path) for _ in range(2))
    assert "'fused_rms_norm': 1" in cold.stdout
    assert "compiling Sequential, because it is not in the cache yet" in cold.stderr
    assert warm.stdout == "0 0 {'cache_hits': 1, 'captured_graphs': 2, 'recapture_due_to_new_shape': 1}\n"
    assert "compiling" not in warm.stderr


@pytest.mark.slow
def test_a_custom_op_is_cached_by_a_process_that_has_not_used_fake_tensors(tmp_path):
    code = """
        import math, torch, ascendc, ascendc.npu

        @torch.library.custom_op("own::left_half", mutates_args=())
        def left_half(x: torch.Tensor) -> torch.Tensor:
            return x.chunk(2, 1)[0].clone()

        @left_half.register_fake
        def _(x):
            return torch.empty_like(x).new_empty(len(x), math.ceil(x.shape[1] / 2))

        x = torch.randn(3, 8, device="npu")
        assert torch.equal(ascendc.cache_compile(lambda x: left_half(x) + 1, cache_dir="cache")(x), x[:, :4] + 1)
        print(dict(ascendc.backends.counters()))
    """
    cold, warm = (run_python(code, cwd=tmp_path) for _ in range(2))
    assert "with no cache" not in cold.stderr
    assert warm.stdout == "{'cache_hits': 1, 'captured_graphs': 1}\n", warm.stderr


@pytest.mark.parametrize(
    "form", [lambda model: model, lambda model: model.forward, lambda model: functools.partial(model, scale=2.0)]
)
def test_weights_are_not_stored(cached, form):
    x = randn(3, 8)
    for model in (Model().npu(), Model().npu()):
        found = cached(form(model))(x)
        torch.testing.assert_close(found, model(x))
        assert not found.requires_grad
    assert (hits_and_misses(), captures()) == ((1, 1), 2)


def test_a_decorated_method_and_a_copied_owner(cached):
    class Owner(Model):
        def __init__(self):
            super().__init__()
            self.fast = cached(self.forward)

        @cached
        @torch.no_grad()
        def doubled(self, x):
            return self(x) * 2

    first, x = Owner().npu(), randn(3, 8)
    first.fast(x)
    second = copy.deepcopy(first)
    second.linear.weight.data.neg_()
    for owner in (first, second):
        torch.testing.assert_close((owner.fast(x), owner.doubled(x)), (owner(x), owner(x) * 2))


def test_python_results_and_side_effects(cached):
    def work(x, log):
        global CALLS
        CALLS += 1
        log.append(x + 1)
        return {"result": Result(x * torch.tensor([1.0, 2.0], device="npu"), x.shape[0]), "none": None}

    for rows in (3, 5):
        x, log, before = randn(rows, 2), [], CALLS
        found = cached(work)(x, log)["result"]
        torch.testing.assert_close((found.value[:, 1], found.rows, log), (x[:, 1] * 2, rows, [x + 1]))
        assert before + 1 == CALLS


def test_a_function_with_nothing_to_compute(cached):
    def swap(a, b):
        return b, a

    assert [cached(swap)("a", None) for _ in range(2)] == [(None, "a")] * 2
    assert hits_and_misses() == (1, 1)


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize(
    "layout",
    [lambda x: x[:0], lambda x: x.t(), lambda x: x[1:, ::2], lambda x: x[0].expand(2, 6)],
    ids=["empty", "transposed", "strided", "expanded"],
)
def test_empty_and_strided_inputs(cached, layout, dynamic):
    def work(x):
        return x.reshape(-1) + 1, x.sum(0)

    for _ in range(2):
        x = layout(randn(4, 6))
        torch.testing.assert_close(cached(work, dynamic=dynamic)(x), work(x))
    assert hits_and_misses() == (1, 1)


@pytest.mark.parametrize("dynamic", [True, False])
def test_split_views_alias_what_they_do_in_eager(cached, dynamic):
    def work(x):
        return *x.split([1, x.shape[0] - 1]), *(x + 1).chunk(2, -1), x.t()[2]

    for _ in range(3):
        x = randn(5, 6)[1:]
        found, expected = cached(work, dynamic=dynamic)(x), work(x)
        torch.testing.assert_close(found, expected, check_stride=True)
        assert [found[index].data_ptr() for index in (0, 1, 4)] == [expected[index].data_ptr() for index in (0, 1, 4)]
        assert found[3].data_ptr() == found[2].data_ptr() + 12
    assert hits_and_misses() == (2, 1)


def test_mutations_happen_once_and_in_place(cached):
    def step(cache, rows, slots):
        torch.ops.ascendc_ops.ascendc_cache_write(rows + cache[:2], slots, cache)
        return cache[0]

    cache, slots = torch.zeros(4, 8, device="npu"), torch.tensor([0, 1], device="npu")
    for calls in (1, 2, 3):
        assert cached(step)(cache, torch.ones(2, 8, device="npu"), slots).data_ptr() == cache.data_ptr()
        assert cache[:, 0].tolist() == [calls, calls, 0, 0]


def test_random_ops_follow_the_eager_sequence(cached):
    def noisy(x):
        return x + torch.rand_like(x)

    x = randn(4)
    cached(noisy)(x)
    warm = cached(noisy)
    torch.manual_seed(1)
    found = [warm(x), warm(x)]
    torch.manual_seed(1)
    torch.testing.assert_close(found, [noisy(x), noisy(x)])


def test_each_static_shape_is_kept(cached):
    def double(x):
        return x * 2

    for function in (cached(double, dynamic=False), cached(double, dynamic=False)):
        for x in (randn(3), randn(4), randn(3)):
            assert torch.equal(function(x), x * 2)
    assert hits_and_misses() == (2, 2)


def test_threads_compile_once(cached):
    model, inputs = Model().npu(), [randn(3, 8) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(cached(model), inputs)), [model(x) for x in inputs])
    assert hits_and_misses() == (0, 1)


@pytest.mark.filterwarnings("ignore:npugraph_ex captures this function in pieces")
def test_a_graph_break_falls_back_with_a_warning(cached):
    def work(x):
        return x * 2 if x.sum() > 0 else x * 3

    function, x = cached(work), torch.ones(2, device="npu")
    with pytest.warns(UserWarning, match="with no cache"):
        assert function(x).tolist() == [2, 2]
    assert function(-x).tolist() == [-3, -3]
    assert not function.path.exists()


def test_tracing_leaves_no_globals_behind(cached):
    before = set(globals())
    cached(Model.forward)(Model().npu(), randn(3, 8))
    assert all(name.startswith("__import_") for name in set(globals()) - before)


def test_ranks_get_folders_of_their_own(tmp_path):
    function = torch.npu.npugraph_ex.inference.cache_compile(Model(), cache_dir=tmp_path, tp_rank=1, pp_rank=0)
    assert function.path.parent == tmp_path / "tp_rank1_pp_rank0"


def test_wrong_arguments():
    with pytest.raises(TypeError, match="a function, a method or a module"):
        ascendc.cache_compile(3)
    with pytest.raises(ValueError, match="Invalid option"):
        ascendc.cache_compile(print, options={"fast": True})


def test_a_region_without_autocast_stays_so(cached):
    def work(x):
        with torch.autocast("npu", enabled=False):
            return x @ x

    x = randn(4, 4)
    with torch.autocast("npu", torch.bfloat16):
        torch.testing.assert_close(cached(work)(x), work(x))


@pytest.mark.parametrize("options", [{}, {"input_inplace_pass": False}])
def test_a_view_of_a_mutated_input_aliases_it(cached, options):
    cache, x = randn(4, 4).t(), randn(4, 4)
    row = cached(lambda cache, x: cache.masked_fill_(x > 0, 1.0)[1], options=options)(cache, x)
    assert (row.data_ptr(), row.stride()) == (cache[1].data_ptr(), cache[1].stride())


def test_autograd_notices_a_replayed_mutation(cached):
    step, counter, weight = cached(lambda x: x.add_(1)), randn(2), randn(2).requires_grad_()
    step(counter)
    loss = (weight * counter).sum()
    step(counter)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_function_modes_apply_once_and_stay_on(cached):
    class Doubling(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            return result * 2 if function is torch.sin else result

    def work(x):
        return torch.sin(x) + torch.ones(4)

    x = randn(4)
    with torch.device("npu"), Doubling():
        for _ in range(2):
            torch.testing.assert_close(cached(work)(x), x.sin() * 2 + 1)
        assert torch.ones(1).device.type == "npu"
    assert hits_and_misses() == (1, 1)


def test_a_closure_with_a_variable_that_is_bound_later(cached):
    def work(x, is_late=False):
        return x + later if is_late else x + 1

    assert cached(work)(torch.ones(1)).item() == 2
    later = 5

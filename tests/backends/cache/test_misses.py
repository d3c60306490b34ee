"""Whatever would make a stored trace wrong is a miss that says what changed."""

import gc
import re
import time
import warnings

import pytest
import torch

import ascendc
from ascendc.backends._cache import guard_translator, ops
from backends.compiling import count, logged, randn

pytestmark = pytest.mark.torch_internals

MODEL = """
    import torch

    OFFSET = 1

    def helper(x, power=2):
        return x.sin() ** power

    class Layer(torch.nn.Module):
        factor = 3

        def __init__(self):
            super().__init__()
            self.mode, self.act = "fast", torch.nn.ReLU()

        @property
        def shift(self):
            return 0.25

        def forward(self, x):
            return self.act(helper(x) - 0.5) * self.factor + self.shift if self.mode == "fast" else x

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList([Layer()])

        def forward(self, x):
            for layer in self.layers:
                x = layer(x)
            return torch.abs(x) + OFFSET
"""


def reason_for_compiling(function, *args):
    with logged() as messages:
        result = function(*args)
    (message,) = (line for line in messages if "is compiling" in line)
    return message, result


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("+ OFFSET", "- OFFSET", "the code of Model.forward"),
        ("- 0.5", "- 0.125", "the code of Layer.forward"),
        ("x.sin()", "x.cos()", "the code of helper"),
        ("return 0.25", "return 0.75", "the code of Layer.shift"),
        ("power=2", "power=3", "helper.* from .*2.* to .*3"),
        ("OFFSET = 1", "OFFSET = 2", "OFFSET has changed from 1 to 2"),
        ("factor = 3", "factor = 4", "factor has changed from 3 to 4"),
        ('act = "fast"', 'act = "slow"', "mode has changed from 'fast' to 'slow'"),
    ],
)
@pytest.mark.parametrize("form", [lambda model: model, lambda model: model.forward], ids=["module", "method"])
def test_an_edit(cached, edit, form, old, new, words):
    x = randn(5)
    cached(form(edit(MODEL).Model()), dynamic=False)(x)
    model = edit(MODEL.replace(old, new)).Model()
    reason, result = reason_for_compiling(cached(form(model), dynamic=False), x)
    torch.testing.assert_close(result, model(x))
    assert re.search(words, reason), reason


def test_comments_and_undone_edits_are_hits(cached, edit):
    for source in (MODEL, MODEL.replace("0.5", "0.125"), "    # A comment.\n" + MODEL):
        cached(edit(source).Model())(randn(5))
    assert (count("cache_hits"), count("cache_misses")) == (1, 2)


@pytest.mark.parametrize(
    "change",
    [
        lambda module, model: setattr(model.layers[0], "act", torch.nn.Tanh()),
        lambda module, model: model.layers.append(module.Layer()),
        lambda module, model: model.layers[0].register_forward_hook(lambda layer, args, result: result * 2),
        lambda module, model: setattr(model.layers[0], "forward", lambda x: x * 9),
        lambda module, model: setattr(module.Layer, "forward", lambda self, x: x * 7),
        lambda module, model: setattr(module, "helper", torch.cos),
    ],
    ids=["a child", "one more layer", "a hook", "an instance's method", "a class's method", "a helper"],
)
def test_a_change_between_calls(cached, edit, change):
    module, x = edit(MODEL), randn(5)
    function = cached(model := module.Model())
    function(x)
    change(module, model)
    torch.testing.assert_close(function(x), model(x))


def branching(x, y):
    return x + y if x.shape[0] > 4 else x - y


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: (randn(3), randn(3)), r"traced for .*x.size\(\)\[0\].*does not hold"),
        (lambda: (randn(6), randn(1)), "size"),
        (lambda: (randn(6, 2), randn(6, 2)), "x has another shape"),
        (lambda: (randn(6).half(), randn(6)), "float32.* to .*float16"),
        (lambda: (randn(6).cpu(), randn(6).cpu()), "npu.* to .*cpu"),
        (lambda: (randn(12)[::2], randn(6)), "stride 2==1"),
        (lambda: (randn(6), 2.5), "y "),
    ],
)
def test_every_calls_arguments_are_checked(cached, make, words):
    cached(branching)(randn(6), randn(6))
    function, inputs = cached(branching), make()
    function(randn(8), randn(8))
    reason, result = reason_for_compiling(function, *inputs)
    torch.testing.assert_close(result, branching(*inputs))
    assert re.search(words, reason), reason


def test_one_tensor_given_twice(cached):
    def work(a, b):
        return a.add_(1) + b

    function, zeros = cached(work), lambda: torch.zeros(2, device="npu")
    same = zeros()
    assert [function(*pair).tolist() for pair in ((zeros(), zeros()), (same, same))] == [[1, 1], [2, 2]]


def test_inputs_that_begin_to_overlap(cached):
    function, x = cached(lambda a, b: (a.add_(1), b * 2)[1]), torch.zeros(5, device="npu")
    function(randn(4), randn(4))
    with pytest.warns(UserWarning, match="overlap"):
        assert function(x[:4], x[1:]).tolist() == [2, 2, 2, 0]


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize(
    ("work", "calls"),
    [
        (
            lambda a, b: (a.add_(1), b * 2)[1],
            [lambda grid: (grid[:2, :2], grid[3:5, 3:5]), lambda grid: (grid[1:3, 1:3], grid[:2, :2])],
        ),
        (lambda a, b: (a.add_(1), b * 2)[1], [lambda grid: (grid, grid[1]), lambda grid: (grid[:4], grid[2])]),
        (lambda x: x.as_strided((4,), (1,)) + 1, [lambda grid: (grid[0].clone(),), lambda grid: (grid[:, 1],)]),
        (lambda x: x.as_strided((2,), (1,), 1) + 1, [lambda grid: (grid[0],), lambda grid: (grid[1],)]),
        (lambda x: (torch.rand_like(x), x + torch.rand_like(x))[1], [lambda grid: (grid,)]),
    ],
    ids=["windows", "a row", "gaps", "an offset", "an unused draw"],
)
@pytest.mark.slow
def test_memory_and_draws_equal_eager(cached, work, calls, dynamic):
    warnings.filterwarnings("ignore", "npugraph_ex runs|cache_compile leaves")
    for function in (cached(work, dynamic=dynamic), cached(work, dynamic=dynamic)):
        for arguments in calls:
            outcomes = []
            for run in (function, work):
                torch.manual_seed(0)
                grid = torch.arange(36.0, device="npu").view(6, 6)
                outcomes.append((run(*arguments(grid)), grid))
            torch.testing.assert_close(*outcomes)


def test_a_guard_that_is_not_understood_stores_nothing(cached, monkeypatch):
    monkeypatch.setattr(guard_translator, "_GLOBAL_STATE_GUARDS", guard_translator._GLOBAL_STATE_GUARDS - {"GRAD_MODE"})
    function, inputs = cached(branching), (randn(6), randn(6))
    with pytest.warns(UserWarning, match="GRAD_MODE guard has no stored form"):
        torch.testing.assert_close(function(*inputs), branching(*inputs))
    assert not function.path.exists()


def test_autocast(cached):
    function, x = cached(lambda x: x @ x), randn(4, 4)
    function(x)
    with torch.autocast("npu", torch.bfloat16):
        reason, result = reason_for_compiling(function, x)
    assert "autocast" in reason
    assert result.dtype == torch.bfloat16


def test_an_option_that_shapes_the_graph(cached):
    inputs = randn(6), randn(6)
    cached(branching)(*inputs)
    cached(branching, options={"capture_limit": 3})(*inputs)
    reason, _ = reason_for_compiling(cached(branching, options={"inplace_pass": False}), *inputs)
    assert "the option inplace_pass has changed from True to False" in reason
    assert count("cache_hits") == 1


def test_another_torch(cached, monkeypatch):
    inputs, version = (randn(6), randn(6)), torch.__version__
    cached(branching)(*inputs)
    monkeypatch.setattr(torch, "__version__", type(version)(f"{version}.post1"))
    reason, _ = reason_for_compiling(cached(branching), *inputs)
    assert f"the version of torch has changed from {version} to {version}.post1" in reason


def test_the_garbage_collector_is_not_taken_for_an_ops_code(request):
    def timing(phase, details):
        time.monotonic()

    @ascendc.op("cache_tests::collected", dtypes=(torch.float32,))
    def collected(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)

    call = ("cache_tests.collected.default", [ops._as_plain(randn(4))], {})
    expected, thresholds = ops._dry_run(*call), gc.get_threshold()
    request.addfinalizer(lambda: (gc.set_threshold(*thresholds), gc.callbacks.remove(timing)))
    gc.callbacks.append(timing)
    gc.set_threshold(1)
    assert ops._dry_run(*call) == expected


def test_a_changed_op(cached):
    def work(x):
        return torch.ops.cache_tests.widen(x).view(-1, x.shape[0]).sum(0)

    def declare(copies):
        @ascendc.op("cache_tests::widen", dtypes=(torch.float32,))
        def widen(x: torch.Tensor) -> torch.Tensor:
            return x.new_empty(copies, *x.shape)

        widen.launch(lambda y, x: y.copy_(x))

    x = randn(4)
    declare(2)
    cached(work)(x)
    declare(3)
    reason, result = reason_for_compiling(cached(work), x)
    assert "the code of the op cache_tests.widen has changed" in reason
    torch.testing.assert_close(result, x * 3)

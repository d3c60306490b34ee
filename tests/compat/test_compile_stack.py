"""torchair, npugraph_ex and mindiesd."""

import copy
import importlib
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import ascendc
from backends.compiling import captures, compiled, fused, randn
from support import ASCENDC, run_python

pytestmark = pytest.mark.torch_internals


@pytest.fixture(autouse=True)
def _enabled(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    ascendc.compat.enable()
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()


@pytest.fixture
def torchair():
    return importlib.import_module("torchair")


@pytest.fixture
def cache_compiler():
    return importlib.import_module("torchair.inference._cache_compiler")


@pytest.fixture
def mindiesd(monkeypatch):
    module = importlib.import_module("mindiesd.compilation")
    monkeypatch.setattr(
        module.CompilationConfig, "fusion_patterns", copy.copy(module.CompilationConfig.fusion_patterns)
    )
    return module


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.RMSNorm(8, 1e-6, device="npu")

    def forward(self, x):
        return nn.functional.gelu(self.norm(x), approximate="tanh")

    def noisy(self, x):
        return x + torch.rand_like(x)


def triple(x):
    return x * 3


@pytest.mark.slow
def test_importing_torchair_leaves_the_device_alone():
    code = "import torch, torchair, npugraph_ex; assert not hasattr(torch, 'npu')"
    run_python(code, launcher=[*ASCENDC, "run"], TORCH_DEVICE_BACKEND_AUTOLOAD="0")


def test_compiler_config(torchair):
    config = torchair.CompilerConfig()
    assert (config.mode.value, config.debug.run_eagerly.value) == ("max-autotune", "0")
    config.debug.aclgraph.static_capture_size_limit = 8
    assert config.debug.aclgraph.static_capture_size_limit.value == "8"
    assert config == copy.deepcopy(config) != torchair.CompilerConfig()
    for group, name, value, words in [
        (config, "mode", "fastest", "must be one of"),
        (config, "debug", True, "is a group"),
        (config.debug, "run_eager", True, "Did you mean 'run_eagerly'"),
        (config.debug.aclgraph, "static_capture_size_limit", 0, "static_capture_size_limit must be an int"),
    ]:
        with pytest.raises(ValueError, match=words):
            setattr(group, name, value)
    config.dump_config.enable_dump = True
    with pytest.raises(ValueError, match="vendor's graph engine"):
        torchair.get_npu_backend(compiler_config=config)


@torch.no_grad()
@pytest.mark.parametrize("is_eager", [False, True])
def test_torchairs_backend_follows_its_config(torchair, is_eager):
    config, model, x = torchair.CompilerConfig(), Model(), randn(3, 8)
    config.mode, config.debug.run_eagerly = "reduce-overhead", is_eager

    def work(x):
        with torchair.scope.npu_stream_switch("side"), torchair.scope.super_kernel("all"):
            return model(torchair.scope.npu_wait_tensor(x, x))

    torch.testing.assert_close(compiled(work, backend=torchair.get_npu_backend(compiler_config=config))(x), model(x))
    assert (captures(), fused()) == (not is_eager, {"rms_norm": 1, "gelu": 1})


def test_a_converter_for_the_vendors_compiler_is_never_called(torchair):
    @torchair.register_fx_node_ge_converter(torch.ops.aten.neg.default)
    def convert(x: torchair.ge.Tensor, meta_outputs=None):
        return torchair.ge.custom_op("Neg", inputs={"x": x}, outputs=["y"])

    assert torch.compile(lambda x: -x, backend=torchair.get_npu_backend())(torch.ones(2).npu()).tolist() == [-1, -1]
    with pytest.raises(NotImplementedError, match="vendor's compiler"):
        convert(None)


def test_custom_decompositions(torchair):
    backend = torchair.get_npu_backend(custom_decompositions={torch.ops.aten.sin.default: lambda x: x * 3})
    x = randn(3)
    assert torch.equal(compiled(lambda x: x.sin(), backend=backend)(x), x * 3)


def test_the_entry_points_that_vllm_ascend_uses():
    package, x = importlib.import_module("npugraph_ex"), randn(3, 8)
    config = package.CompilerConfig()
    package._process_kwargs_options(config, {"options": {"force_eager": True, "inplace_pass": False}})
    with torch.no_grad():
        torch.testing.assert_close(
            compiled(Model(), backend=package.get_npu_backend(compiler_config=config))(x), Model()(x)
        )
    assert (captures(), config.force_eager, config.clone_input) == (0, True, True)
    assert importlib.import_module("npugraph_ex.inference") is torch.npu.npugraph_ex.inference
    with pytest.raises(ValueError, match="Invalid option"):
        config.eager = True


def test_vllm_ascend_can_wrap_the_compiler_for_a_graphs_code(monkeypatch):
    compiler, graphs = importlib.import_module("npugraph_ex.npu_fx_compiler")._NpuFxCompiler, []
    unwrapped = compiler._get_compiled_gm
    monkeypatch.setattr(compiler, "_get_compiled_gm", lambda *args: graphs.append(unwrapped(*args)) or graphs[-1])
    x = randn(3)
    assert torch.equal(compiled(triple, backend=importlib.import_module("npugraph_ex").get_npu_backend())(x), x * 3)
    assert ["aten.mul" in graph.get_code() for graph in graphs] == [True]


def test_a_hit_needs_no_saver_and_still_captures(torchair, cache_compiler, monkeypatch):
    x = randn(3, 8)
    torchair.inference.cache_compile(Model().forward)(x)
    assert (
        "ascendc_rms_norm"
        in cache_compiler.CompiledModel.load(
            cache_compiler.CompiledModel.get_cache_bin(Model().forward)
        ).compiled_fx.py_code
    )
    monkeypatch.setattr(cache_compiler.ModelCacheSaver, "__call__", None)
    torch.testing.assert_close(torchair.inference.cache_compile(Model().forward)(x), Model()(x))
    assert captures() == 2


@pytest.mark.filterwarnings("error:cache_compile")
def test_a_function_that_calls_torch_npus_ops_is_cached():
    torch_npu = importlib.import_module("torch_npu")

    def work(x, weight):
        return torch_npu.npu_rms_norm(x, weight)[0]

    inputs = randn(3, 8), randn(8)
    for _ in range(2):
        torch.testing.assert_close(ascendc.cache_compile(work, cache_dir="cache")(*inputs), work(*inputs))
    assert ascendc.backends.counters()["cache_hits"] == 1


def test_torchairs_extra_rules(torchair):
    cache_compile, model = torchair.inference.cache_compile, Model()
    with pytest.raises(ValueError, match="bound method"):
        cache_compile(triple)
    with pytest.raises(RuntimeError, match="depend on RNG"):
        cache_compile(model.noisy)(randn(3))
    static = cache_compile(model.forward, dynamic=False)
    static(randn(3, 8))
    with pytest.raises(AssertionError, match="expected size 4==3"):
        cache_compile(model.forward, dynamic=False)(randn(4, 8))
    (neighbour := static.path.with_name("notes.txt")).touch()
    assert static(randn(4, 8)).shape == (4, 8)
    assert list(static.path.parent.iterdir()) == [neighbour]


def test_gears_make_a_static_function_serve_several_sizes(torchair):
    function, x = torchair.inference.cache_compile(Model().forward, dynamic=False), randn(2, 8)
    torchair.inference.set_dim_gears(x, {0: [2, 4]})
    assert [function(batch).shape[0] for batch in (x, randn(4, 8))] == [2, 4]
    assert ascendc.backends.counters()["cache_misses"] == 1
    for wrong in ({0: [2]}, {0: [0, 2]}, {2: [2, 4]}):
        with pytest.raises(AssertionError, match="gears"):
            torchair.inference.set_dim_gears(x, wrong)


def test_removing_a_folder_deletes_only_entries(torchair, cache_compiler):
    torchair.inference.cache_compile(Model().forward)(randn(3, 8))
    Path("notes.txt").touch()
    for path in (".", "missing"):
        cache_compiler.ModelCacheSaver.remove_cache(path)
    assert list(Path().iterdir()) == [Path("notes.txt")]


def test_saving_to_a_path_and_loading_from_it(cache_compiler):
    x, saved = randn(3), cache_compiler._NoGuardCompiledFunction
    saved(triple, dynamic=False).for_inputs(x).save_to("triple")
    assert torch.equal(saved.load("triple")(x), x * 3)
    with pytest.raises(AssertionError, match="another shape"):
        saved.load("triple")(randn(4))
    with pytest.raises(FileExistsError):
        saved(triple).for_inputs(x).save_to("triple")
    Path("triple").unlink()
    saved(triple, dynamic=False).for_inputs(x := randn(4)).save_to("triple")
    assert torch.equal(saved.load("triple")(x), x * 3)


def test_a_file_saved_before_an_upgrade_is_compiled_again(cache_compiler, monkeypatch):
    saved = cache_compiler._NoGuardCompiledFunction
    saved(triple).for_inputs(randn(3)).save_to("triple")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(f"{torch.__version__}.post1"))
    for x in (randn(3), randn(4)):
        assert torch.equal(saved.load("triple")(x), x * 3)
    assert ascendc.backends.counters()["cache_hits"] == 1


def test_the_remedies_for_torchairs_extra_rules_work(torchair):
    model = Model()
    torchair.inference.cache_compile(model.forward, dynamic=False)(randn(3, 8))
    loaded = torchair.inference.cache_compile(model.forward, dynamic=False)
    with pytest.raises(AssertionError, match=r"Pass the shapes.*or delete it"):
        loaded(randn(4, 8))
    assert loaded(randn(3, 8)).shape == (3, 8)
    loaded.path.unlink()
    assert loaded(randn(4, 8)).shape == (4, 8)
    for refused in (triple, model.noisy):
        with pytest.raises((ValueError, RuntimeError), match=r"ascendc\.cache_compile"):
            torchair.inference.cache_compile(refused)(randn(3))
        assert ascendc.cache_compile(refused, cache_dir="cache")(randn(3)).shape == (3,)


@torch.no_grad()
@pytest.mark.parametrize(
    ("setting", "fired", "graphs"),
    [
        (None, {"rms_norm": 1, "gelu": 1}, 0),
        ("enable_rms_norm", {"gelu": 1}, 0),
        ("aclgraph_only", {}, 1),
        ("aclgraph_with_compile", {"rms_norm": 1, "gelu": 1}, 1),
    ],
)
def test_mindiesd(mindiesd, monkeypatch, setting, fired, graphs):
    config, backend, x = mindiesd.CompilationConfig, mindiesd.MindieSDBackend(), randn(3, 8)
    if setting:
        owner = config.fusion_patterns if setting.startswith("enable") else config
        monkeypatch.setattr(owner, setting, not getattr(owner, setting))
    torch.testing.assert_close(compiled(Model(), backend=backend)(x), Model()(x))
    assert (backend.fused, captures()) == (fired, graphs)


def test_layernorm_scale_shift():
    function, x, table = importlib.import_module("mindiesd").layernorm_scale_shift, randn(2, 3, 8), randn(2, 8)
    for norm in (nn.LayerNorm(8, elementwise_affine=False), nn.LayerNorm(8, device="npu")):
        torch.testing.assert_close(function(norm, x, table, table), norm(x) * (1 + table[:, None]) + table[:, None])

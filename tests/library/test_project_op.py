"""An operator project's ops, called from Python."""

import pytest
import torch

import ascendc
from compiler.projects import small_project
from support import capture

X = torch.arange(5000.0).view(50, 100) / 8 % 32


@pytest.mark.parametrize("dtype", [torch.float32, pytest.param(torch.float16, marks=pytest.mark.slow)])
def test_the_dtypes_and_the_tiling_key_pick_the_kernel(project, dtype):
    x = X.to(dtype)
    assert torch.equal(project.Affine(x.npu()).cpu(), 2 * x)
    assert torch.equal(project.Affine(x.npu(), x.npu(), -4).cpu(), -3 * x)
    assert torch.equal(project.Affine(scale=1, x=x.npu().t()).cpu(), x.t())


def test_an_output_that_is_named_as_an_input_is_changed_in_place(project):
    x = X.npu()
    columns = x[:, ::2]
    assert project.AddInto(columns, torch.ones(50, 50).npu()) is columns
    assert torch.equal(x.cpu(), X + torch.tensor([1, 0]).repeat(50))
    assert x._version > 0


def test_outputs_may_be_given(project):
    y = torch.zeros(100, 50).npu().t()
    assert project.Affine(X.npu(), out=y) is y
    assert torch.equal(y.cpu(), 2 * X)


def test_no_kernel_runs_for_an_empty_output(project):
    assert project.Affine(torch.ones(0, 3).npu()).shape == (0, 3)


def test_defaults_reach_the_kernel(project):
    seen, scaled = project.Echo(x=torch.ones(3, 5).npu(), count=-2)
    assert seen.tolist() == [-2, 1, ord("b"), 8, 5, ascendc.platform().vector_cores, -1, -1, 1, 0]
    assert scaled.tolist() == [3.0]


def test_every_kind_of_argument_reaches_the_kernel(project):
    x, attributes = torch.ones(2, 9, dtype=torch.int32).npu(), {"lambda": 2, "flag": False, "mode": "xy"}
    seen, scaled = project.Echo(None, x, [4, 6, 1], 300, sizes=(1, 2**40), weights=[0, 2.5], **attributes)
    assert seen.tolist() == [300, -1, ord("y"), 2**40, 9, ascendc.platform().vector_cores, 12, 6, 1, 32]
    assert (scaled.dtype, scaled.tolist()) == (torch.int32, [20])


def test_a_call_is_captured(project):
    x = X.npu()
    graph, y = capture(lambda: project.AddInto(project.Affine(x.t(), scale=3), x.t()))
    x += 1
    graph.replay()
    assert torch.equal(y.cpu(), 4 * (X + 1).t())


@pytest.mark.slow
@pytest.mark.torch_internals
def test_a_call_compiles_into_one_graph(project):
    @torch.compile(backend="npugraph_ex", fullgraph=True)
    def function(x):
        return project.AddInto(project.Affine(x + 1, scale=3), x) - 1

    for rows in (50, 50, 7, 9):
        assert torch.equal(function(X[:rows].npu()).cpu(), 4 * X[:rows] + 2)


@pytest.mark.slow
@pytest.mark.torch_internals
def test_an_in_place_op_compiles_whatever_its_attributes_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", "")
    folder = small_project.write(tmp_path, "Moded", host=[("AICore", 'Attr("mode").Int(0); AICore')])
    op = ascendc.load_project(folder).Moded
    function = torch.compile(lambda x: op(x) + 1, backend="aot_eager", fullgraph=True)
    assert function(torch.zeros(1, dtype=torch.int32).npu()).item() == 12


def test_backward_is_refused(project):
    y = project.Affine(X.npu().requires_grad_())
    with pytest.raises(RuntimeError, match="no autograd formula"):
        y.sum().backward()


@pytest.mark.only_on("host")
def test_the_checker_passes_right_ops_and_sees_an_unwritten_output(project):
    with ascendc.check():
        assert torch.equal(project.AddInto(project.Affine(X.npu()), X.npu()).cpu(), 3 * X)
        with pytest.raises(ascendc.KernelError, match="unwritten-output"):
            project.Faulty(torch.ones(4).npu(), "tail").cpu()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda p, x: p.Affine(), TypeError, r"Affine\(x, bias=None, scale=2.0\) -> \(y\) is missing 'x'"),
        (lambda p, x: p.Affine(x, x, 1, 2), TypeError, "takes 3 arguments, but got 4"),
        (lambda p, x: p.Affine(x, alpha=1), TypeError, "the unknown 'alpha'"),
        (lambda p, x: p.Affine(x, x=x), TypeError, "two values for 'x'"),
        (lambda p, x: p.Affine(x, 2.0), TypeError, "'bias' of Affine takes an npu tensor"),
        (lambda p, x: p.Affine(x, scale="2"), TypeError, "'scale' of Affine takes a number"),
        (lambda p, x: p.Affine(x, out=[x, x]), TypeError, r"a tensor for each of \(y\)"),
        (lambda p, x: p.Affine(x, X), RuntimeError, "'bias' of Affine must be on npu"),
        (lambda p, x: p.Affine(X), RuntimeError, "'x' of Affine must be on the npu"),
        (lambda p, x: p.Affine(x.int()), RuntimeError, r"(?s)Affine does not declare .*x: int32.*x: float16"),
        (lambda p, x: p.Affine(x, x.half()), RuntimeError, "does not declare these dtypes"),
        (lambda p, x: p.AddInto(x.int(), x), RuntimeError, r"these dtypes \(\w+: int32, \w+: float32\)"),
        (lambda p, x: p.Echo(x=x, count=1.5), TypeError, "'count' of Echo takes an integer"),
        (lambda p, x: p.Echo(x=x, count=2**63), ValueError, "64 bits"),
        (lambda p, x: p.Echo(x=x, count=1, sizes=3), TypeError, "'sizes' of Echo takes a list"),
        (lambda p, x: p.Echo(x=x, count=99), RuntimeError, "(?s)shape inference failed.*'scaled' unknown.*out="),
        (lambda p, x: p.Afine, AttributeError, "Its ops are: Affine, AddInto, Echo, Faulty"),
    ],
)
def test_a_bad_call_is_explained(project, call, error, words):
    with pytest.raises(error, match=words):
        call(project, X.npu())

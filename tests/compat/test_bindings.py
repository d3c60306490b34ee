"""EXEC_NPU_CMD, a binding's own macro and OpCommand. One build of binding.cpp serves all of these."""

import math
from pathlib import Path

import pytest
import torch

import ascendc
from support import capture, run_python

pytestmark = [pytest.mark.slow, pytest.mark.torch_internals]

SOURCE = Path(__file__).with_name("binding.cpp")
WAYS = ["sdk", "own", "command"]
X = torch.arange(600.0).view(20, 30)


@pytest.fixture(scope="module")
def ops(project):
    ascendc.load(SOURCE)
    return torch.ops.binding_tests


@pytest.fixture
def by_name(ops):
    def run(name, *inputs, shape, flags=(), mode=""):
        out = torch.full(shape, math.nan).npu()
        ops.by_name(name, [tensor.npu() for tensor in inputs], out, list(flags), mode)
        return out.cpu()

    return run


@pytest.mark.parametrize("way", WAYS)
def test_strided_inputs_and_outputs_are_replayed(ops, way):
    x, bias, y = X.npu(), X.npu(), torch.zeros(30, 40).npu()
    graph, _ = capture(lambda: ops.affine(way, x.t(), bias.t(), 3, y[:, ::2]))
    assert not y.any()
    for step in (1, 2):
        x += 1
        graph.replay()
        assert torch.equal(y[:, ::2].cpu(), (3 * (X + step) + X).t())
    assert not y[:, 1::2].any()


@pytest.mark.parametrize("way", ["sdk", "command"])
def test_every_kind_of_attribute_reaches_the_tiling(ops, way):
    seen, scaled = torch.zeros(10, dtype=torch.int64).npu(), torch.zeros(1).npu()
    ops.echo(way, X.npu(), seen, scaled)
    assert seen[:4].tolist() == [-3, 1, ord("y"), 4]
    assert seen[6:9].tolist() == [10, 6, 1]
    assert scaled.item() == 4


@pytest.mark.parametrize("way", WAYS)
def test_a_failed_tiling_is_explained(ops, way):
    with pytest.raises(RuntimeError, match="Faulty's tiling failed"):
        ops.faulty(way, torch.ones(4).npu(), "status", torch.ones(4).npu())


@pytest.mark.only_on("host")
@pytest.mark.parametrize("way", WAYS)
def test_the_checker_raises_its_own_exception(ops, way):
    x, y = torch.ones(4).npu(), torch.empty(4).npu()
    with ascendc.check():
        ops.faulty(way, x, "", y)
        assert y.tolist() == [2] * 4
        with pytest.raises(ascendc.KernelError, match="an overrun of 4 bytes"):
            ops.faulty(way, x, "workspace", y)
        with pytest.raises(ascendc.KernelError, match="writes to argument 'x'"):
            ops.faulty(way, x, "input", y)


@pytest.mark.only_on("host")
@pytest.mark.parametrize("way", ["sdk", "own"])
def test_the_checker_sees_what_a_replayed_built_in_op_reads(ops, way):
    x, y = torch.ones(4).npu(), torch.empty(4).npu()
    with ascendc.check():
        ops.mul(way, x, x, y)
        assert y.tolist() == [1] * 4
        graph, _ = capture(lambda: ops.mul(way, x, x, y))
        x.untyped_storage().resize_(0)
        with pytest.raises(ascendc.GraphError, match="freed-tensor"):
            graph.replay()


@pytest.mark.parametrize(
    ("which", "words"),
    [
        ("count", r"Affine takes 4 arguments \(x, bias, scale, y\), but got 2"),
        ("float", "Argument 3 of aclnnAffine is a float.*Pass a double"),
        ("integer", "'scale' of Affine takes a double, but got an integer"),
        ("vector", "Argument 2 of aclnnAffine has the C.. type std::vector"),
        ("cpu", "Argument 2 of aclnnAffine is a tensor on cpu"),
        ("unknown", "aclnnNowhere is not in any loaded project"),
        ("built-in count", r"aclnnMul failed: it takes 3 arguments \(x, y, out\), but got 2"),
        ("built-in scalar", "'alpha' takes an at::Scalar or aclScalar, but got a double"),
        ("destroyed", "'x' of AddInto.*a descriptor that was destroyed"),
        ("handler", "The handler of mine returned error code 7"),
    ],
)
def test_a_mistake_is_named(ops, which, words):
    with pytest.raises(RuntimeError, match=words):
        ops.mistake(which, X.npu())


@pytest.mark.parametrize("way", ["sdk", "own", "thread"])
@pytest.mark.parametrize("factor", [torch.tensor(3.0), X], ids=["number", "tensor"])
def test_a_built_in_op(ops, way, factor):
    out = torch.empty(20, 30).npu()
    ops.mul(way, X.npu(), factor.npu() if factor.dim() else factor, out)
    assert torch.equal(out.cpu(), X * factor)


def test_numbers_that_a_binding_has_freed_are_still_read(ops):
    x, out = torch.arange(100.0).npu(), torch.empty(100).npu()
    ops.mul("own", x, torch.tensor(3.0), out)
    assert torch.equal(out, 3 * x)


def test_lists_and_scalars(ops):
    out = torch.empty(40, 30).npu()
    ops.cat_and_scale([X.npu(), -X.npu()], 0.5, out)
    assert torch.equal(out.cpu(), torch.cat([X, -X]) / 2)


def test_a_fallback_serves_only_an_unknown_op(ops):
    x = X.npu()
    assert ops.compatible(x) == "no Nowhere"
    assert not x.any()


def test_a_binding_may_run_before_its_project_is_loaded(ops):
    run_python(
        f"""
        import ascendc, torch
        ascendc.load({str(SOURCE)!r})
        x, y = torch.full([4], 2.0).npu(), torch.empty(4).npu()
        torch.ops.binding_tests.mul("own", x, x, y)
        ascendc.load_project({str(SOURCE.parents[1] / "aclnn/project")!r})
        for way in {WAYS}:
            torch.ops.binding_tests.affine(way, y.clone(), None, 2, y)
        assert y.tolist() == [32] * 4
        """
    )


class TestByName:
    def test_a_custom_op_has_its_defaults(self, by_name):
        assert torch.equal(by_name("Affine", X, shape=X.shape), 2 * X)

    def test_an_op_that_works_in_place(self, ops):
        x = X.npu()
        ops.by_name("AddInto", [x, X.npu()], x, [])
        assert torch.equal(x.cpu(), 2 * X)

    @pytest.mark.parametrize(
        ("name", "inputs", "flags", "words"),
        [
            ("Nowhere", 1, [], "OpCommand Nowhere is not in any loaded project"),
            ("Affine", 3, [], "Affine has 2 inputs and 1 outputs, but got 3 and 1"),
            ("Affine", 1, ["scales"], "Affine has no attribute 'scales'. It has: scale."),
            ("Echo", 2, [], "'count' of Echo has no default"),
            ("AddInto", 2, [], "AddInto writes 'x' in place"),
            ("ReluGrad", 1, [], "ReluGrad failed: it takes 3 arguments"),
            ("ReluGrad", 2, ["leaky"], "no attribute 'leaky'"),
        ],
    )
    def test_a_mistake_is_named(self, by_name, name, inputs, flags, words):
        with pytest.raises(RuntimeError, match=words):
            by_name(name, *[X] * inputs, shape=X.shape, flags=flags)

    def test_relu_grad(self, by_name):
        assert by_name("ReluGrad", torch.full([3], 5.0), torch.tensor([-1.0, 0, 1]), shape=[3]).tolist() == [0, 0, 5]

    def test_a_segment_sum_drops_ids_that_are_out_of_range(self, by_name):
        x, ids = torch.arange(12.0).view(2, 3, 2), torch.tensor([[2, 0, 3], [-1, 2, 9]], dtype=torch.int32)
        sums = by_name("UnsortedSegmentSum", x, ids, torch.tensor(3), shape=[3, 2], flags=["check_ids"])
        assert sums.tolist() == [[2, 3], [0, 0], [8, 10]]

    def test_three_interpolate(self, by_name):
        features, index, weight = torch.randn(2, 6, 4), torch.randint(6, (2, 5, 3)).int(), torch.rand(2, 5, 3)
        expected = torch.stack([torch.einsum("nkc,nk->nc", features[b, index[b]], weight[b]) for b in range(2)])
        result = by_name("ThreeInterpolate", features, index, weight, shape=[2, 4, 5])
        torch.testing.assert_close(result.view(2, 5, 4), expected)

    def test_rotated_boxes(self, by_name):
        square = torch.tensor([[[1.0, 1, 2, 2, 0]]]).mT
        # Itself, itself turned, half of it, a part of it, a neighbour and a stranger.
        others = [
            [1, 1, 2, 2, 0],
            [1, 1, 2, 2, 45],
            [2, 1, 2, 2, 90],
            [1, 1, 1, 0.5, 30],
            [3, 1, 2, 2, 0],
            [9, 7, 3, 2, 10],
        ]
        others, areas = torch.tensor([others]).mT, torch.tensor([[[4, 8 * (math.sqrt(2) - 1), 2, 0.5, 0, 0]]])
        torch.testing.assert_close(by_name("RotatedOverlaps", square, others, shape=[1, 1, 6]), areas)
        torch.testing.assert_close(by_name("RotatedOverlaps", others, square, shape=[1, 6, 1]), areas.mT)
        unions = 4 + others[:, 2:4].prod(1) - areas
        torch.testing.assert_close(by_name("RotatedIou", square, others, shape=[1, 1, 6]), areas / unions)
        torch.testing.assert_close(by_name("RotatedIou", square, others, shape=[1, 1, 6], mode="iof"), areas / 4)
        corners = torch.tensor([[[0.0, 0, 2, 2, 0], [1, 0, 5, 2, 0]]]).mT
        shared = by_name("RotatedOverlaps", corners, corners, shape=[1, 2, 2], flags=["trans"])
        assert shared.tolist() == [[[4, 2], [2, 8]]]

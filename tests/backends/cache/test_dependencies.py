"""Edits to what a trace depends on without a guard of Dynamo's. In each source, `old|new` marks the edit."""

import re

import pytest
import torch

import ascendc
from backends.compiling import count, logged, randn

pytestmark = pytest.mark.torch_internals

HEADER = """
import abc, collections, contextlib, dataclasses, enum, functools, math, os, pathlib, re, types, typing
import numpy as np, torch, ascendc.backends._fusion.registered
from torch.compiler import allow_in_graph, assume_constant_result, substitute_in_graph
library = torch.library.Library("edited", "FRAGMENT")
library.define("op(Tensor x) -> Tensor")
undo, options = contextlib.ExitStack(), {}
undo.callback(library._destroy)
def patch(owner, name, value):
    undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
"""
SCALED = "\ndef f(x): return x * k()"
CALLS_G = "\ndef f(x): return g(x)"
CALLS_OP = "\ndef f(x): return torch.ops.edited.op(x)"

INLINED = {
    "a dataclass's default": "@dataclasses.dataclass\nclass C:\n k: int = 2|3\ndef k(): return C().k",
    "a frozen dataclass": "@dataclasses.dataclass(frozen=True)\nclass C:\n k: int\nc = C( 2|3 )\ndef k(): return c.k",
    "a named tuple's default": "class C(typing.NamedTuple):\n k: int = 2|3\ndef k(): return C().k",
    "a class attribute": "class A: k = [ 2|3 ]\nclass B(A): pass\ndef k(): return B().k[0]",
    "a new override": "class A: k = 2\nclass B(A): j|k = 3\ndef k(): return B().k",
    "a base class": "class A: pass\nclass B( A|object ): pass\nb = B()\ndef k(): return 2 + isinstance(b, A)",
    "a virtual subclass": "class A(abc.ABC): pass\nclass B: pass\nA.register( B|int )\nb = B()\n"
    "def k(): return 2 + isinstance(b, A)",
    "a descriptor": "N = 2|3\nclass D:\n def __get__(self, o, t): return N\nclass C: k = D()\nc = C()\n"
    "def k(): return c.k",
    "an enum's value": "class E(enum.Enum): A = 2|3\ne = E.A\ndef k(): return e.value",
    "an enum's property": "N = 2|3\nclass E(enum.Enum):\n A = 1\n @property\n def k(self): return N\n"
    "def k(): return E.A.k",
    "an enum's members": "E = enum.Enum('E', 'A,B'|'B,A' )\ndef k(): return E['A'].value",
    "a string of an object": "class C:\n def __repr__(self): return 'ab'|'abc'\nc = C()\ndef k(): return len(repr(c))",
    "a memoized helper": "N = 2|3\n@functools.lru_cache\ndef k(): return N",
    "a partial": "def h(a, b): return a + b\nk = functools.partial(h, 1, b= 2|3 )",
    "a closure": "def make(n): return lambda: n\nclass C: k = staticmethod(make( 2|3 ))\ndef k(): return C().k()",
    "a function's attribute": "def k(): return k.n\nk.n = 2|3",
    "a context manager": "N = 2|3\n@contextlib.contextmanager\ndef c(): yield N\ndef k():\n with c() as n: return n",
    "a shadowed builtin": "other|abs = lambda n: 5\ndef k(): return abs(2)",
    "a library's constant": "patch(math, 'pi', 2.|3. )\ndef k(): return math.pi",
    "a library's function": "h = math.floor|math.ceil\ndef k(): return h(2.5)",
    "a regular expression": "p = re.compile( 'ab'|'abc' )\ndef k(): return len(p.pattern)",
    "a missing key": "N = {}|{'k':3}\ndef k():\n try: return N['k']\n except KeyError: return 2",
    "a variable of the environment": "os.environ['CACHE_TESTS'] = '2'|'3'\n"
    "def get(name): return int(os.getenv('CACHE_' + name))\ndef k(): return get('TESTS')",
    "a variable that was unset": "os.environ.pop('CACHE_TESTS', 0)\nos.environ.update( {}|{'CACHE_TESTS':'3'} )\n"
    "def k(): return int(os.getenv('CACHE_TESTS', 2))",
    "a substitute": "N = 2|3\ndef k(): return N\n@substitute_in_graph(k)\ndef other(): return N",
    "a folded substitute": "N = 2|3\ndef k(): return N\n"
    "@substitute_in_graph(k, can_constant_fold_through=True)\ndef other(): return N",
    "a constant result": "N = {'k': 2|3 }\n@assume_constant_result\ndef k(): return N['k']",
    "a constant method": "class C:\n @assume_constant_result\n def k(self, key): return self.n[key]\n"
    "c = C()\nc.n = {'k': 2|3 }\ndef k(): return c.k('k')",
    "a constant from a file": "p = pathlib.Path(__file__ + '.txt')\np.write_text( '2'|'3' )\n"
    "@functools.cache\n@assume_constant_result\ndef k(): return int(p.read_text())",
    "a setting of torch": "undo.enter_context(torch.backends.mkldnn.flags(enabled= True|False ))\n"
    "def k(): return 2 + torch.backends.mkldnn.enabled",
    "the default dtype": "undo.callback(torch.set_default_dtype, torch.float32)\n"
    "torch.set_default_dtype( torch.float32|torch.float64 )\ndef k(): return torch.ones(()).element_size()",
    "the process group": "import torch.distributed as d\nfrom torch.testing._internal.distributed import fake_pg\n"
    "d.init_process_group('fake', store=fake_pg.FakeStore(), rank= 2|3 , world_size=4)\n"
    "undo.callback(d.destroy_process_group)\ndef k(): return d.get_rank()",
}
EXECUTED = {
    "functions that share code": "g = torch.nn.functional.max_pool1d|torch.nn.functional.max_pool2d\n"
    "def f(x): return g(x[None], 2)",
    "a tensor's method": "g = torch.Tensor.relu|torch.Tensor.tanh" + CALLS_G,
    "an autograd function": "N = 2|3\nclass F(torch.autograd.Function):\n @staticmethod\n"
    " def forward(ctx, x): return x * N\ng = F.apply" + CALLS_G,
    "an untraced helper": "def h(x): return x * 2|3\n@allow_in_graph\ndef g(x): return h(x)" + CALLS_G,
    "an untraced dict": "N = {'k': [ 2|3 ]}\n@allow_in_graph\ndef g(x): return x * N['k'][0]" + CALLS_G,
    "an untraced global, read from a file": "p = pathlib.Path(__file__ + '.txt')\np.write_text( '2'|'3' )\n"
    "N = int(p.read_text())\n@allow_in_graph\ndef g(x): return x * N" + CALLS_G,
    "an untraced object": "class C:\n __slots__ = 'k',\n def get(self): return self.k\nc = C()\nc.k = 2|3\n"
    "@allow_in_graph\n@torch.no_grad()\ndef g(x): return x * c.get()" + CALLS_G,
    "an untraced array": "N = np.zeros(2000)\nN[1000] = 2|3\n@allow_in_graph\ndef g(x): return x * float(np.sum(N))"
    + CALLS_G,
    "an untraced autograd function": "@allow_in_graph\nclass F(torch.autograd.Function):\n k = 2|3\n @staticmethod\n"
    " def forward(ctx, x): return x * F.k\ndef f(x): return F.apply(x)",
    "an untraced call in a branch": "N = [ 2|3 ]\n@allow_in_graph\ndef g(x): return x * N[0]\n"
    "def f(x): return torch.utils.checkpoint.checkpoint(lambda y: g(y), x, use_reentrant=False)",
    "a patched method": "N = [ 2|3 ]\npatch(torch.Tensor, 'tanh', lambda x: x * N[0])\n"
    "def f(x): return torch.nn.functional.tanh(x)",
    "a patched layer": "N = [ 2|3 ]\npatch(torch.nn.Tanh, 'forward', lambda self, x: x * N[0])\ng = torch.nn.Tanh()"
    + CALLS_G,
    "a composite kernel": "library.impl('op', lambda x: x * 2|3 , 'CompositeImplicitAutograd')" + CALLS_OP,
    "a Meta kernel": "for key in ('Meta', 'PrivateUse1'): library.impl('op', lambda x: x[: 2|3 ].clone(), key)\n"
    "def f(x): return x * len(torch.ops.edited.op(x))",
    "what a declared op reads": "N = {'k': 2|3 }\n@ascendc.op('edited::declared', dtypes=[torch.float32])\n"
    "def op(x: torch.Tensor) -> torch.Tensor: return x.new_empty(N['k'])\nop.launch(lambda y, x: y.zero_())\n"
    "def f(x): return x * len(op(x))",
    "a replacement": "N = {'k': 2|3 }\ndef old(x): return x.cosh()\ndef expected(x): return x.sinh() * N['k']\n"
    "undo.callback(ascendc.backends._fusion.registered.registrations.clear)\n"
    "ascendc.backends.register_replacement(old, expected, [torch.ones(2, 2)])\ndef f(x): return old(x)",
    "a pass": "N = types.SimpleNamespace(k= 2|3 )\ndef edit(gm, *_):\n"
    " for node in gm.graph.find_nodes(op='call_function', target=torch.ops.aten.mul.Tensor): node.update_arg(1, N.k)\n"
    "options['post_grad_custom_pre_pass'] = edit\ndef f(x): return x * 7\ndef expected(x): return x * N.k",
}
UNCHECKABLE = {
    "a file": "p = __file__ + '.txt'\npathlib.Path(p).write_text( '2'|'3' )\n"
    "@allow_in_graph\ndef g(x):\n with open(p) as file: return x * int(file.read())" + CALLS_G,
    "a path": "p = pathlib.Path(__file__ + '.txt')\np.write_text( '2'|'3' )\n"
    "library.impl('op', lambda x: x * int(p.read_text()), 'CompositeImplicitAutograd')" + CALLS_OP,
    "the environment": "os.environ['CACHE_TESTS'] = '2'|'3'\n"
    "@allow_in_graph\ndef g(x): return x * int(os.getenv('CACHE_TESTS'))" + CALLS_G,
    "an import": "os.environ['CACHE_TESTS'] = '2'|'3'\n"
    "@allow_in_graph\ndef g(x):\n from os import environ\n return x * int(environ['CACHE_TESTS'])" + CALLS_G,
    "a remembered result": "N = 2|3\n@functools.cache\ndef k(): return N\nk()\nN = 0\n"
    "@allow_in_graph\ndef g(x): return x * k()" + CALLS_G,
    "the rank": "import torch.distributed as d\nN = 2|3\n"
    "@allow_in_graph\ndef g(x): return x * (d.get_rank() if d.is_initialized() else N)" + CALLS_G,
    "a hidden composite op": "library.impl('op', lambda x: x * 2|3 , 'CompositeImplicitAutograd')\n"
    "@allow_in_graph\ndef g(x): return torch.ops.edited.op(x)" + CALLS_G,
    "nonstrict_trace": "N = [ 2|3 ]\n@torch._dynamo.nonstrict_trace\ndef g(x): return x * N[0]" + CALLS_G,
}
QUICK = {"an enum's value", "a variable of the environment", "a constant result", "an untraced dict", "a file"}


def cases(sources):
    return [
        pytest.param(text, id=name, marks=() if name in QUICK else pytest.mark.slow) for name, text in sources.items()
    ]


@pytest.fixture
def run(cached, edit, monkeypatch):
    """Checks the source against eager: as it was, after the edit, and once more."""
    monkeypatch.setenv("CACHE_TESTS", "")

    def run(source, x=None, dynamic=False):
        x, results = randn(4, 4) if x is None else x, []
        for side in (r"\1", r"\2", r"\2"):
            module = edit(HEADER + re.sub(r"(\S+)\|(\S+)", side, source))
            with module.undo:
                results.append(cached(module.f, dynamic=dynamic, options=module.options)(x))
                torch.testing.assert_close(results[-1], getattr(module, "expected", module.f)(x))
        return results

    return run


@pytest.mark.parametrize("source", cases({**{name: text + SCALED for name, text in INLINED.items()}, **EXECUTED}))
def test_an_edit_is_a_miss_and_no_edit_is_a_hit(run, source):
    with logged() as messages:
        before, after, _ = run(source)
    assert not torch.equal(before, after)
    assert (count("cache_hits"), count("cache_misses")) == (1, 2), messages


def test_another_object_in_the_same_place_is_checked(cached):
    def scaling(factor):
        return torch.compiler.allow_in_graph(lambda x: x * factor)

    function, x = cached(lambda x, scale: scale(x)), randn(4)
    for factor in (2, 3, 2):
        torch.testing.assert_close(function(x, scaling(factor)), x * factor)
    assert count("cache_misses") == 2


def test_a_new_launch_function_is_a_hit(cached):
    x = randn(4)
    for factor in (2, 3):

        @ascendc.op("edited::launched", dtypes=[torch.float32])
        def op(x: torch.Tensor) -> torch.Tensor:
            if x.dim() != 1:
                raise ValueError(f"x must be a vector, but has {x.dim()} dimensions.")
            return x.new_empty(ascendc.platform().vector_cores, *x.shape)

        op.launch(lambda y, x, factor=factor: y.copy_(x * factor))
        torch.testing.assert_close(cached(lambda x: torch.ops.edited.launched(x)[1])(x), x * factor)
    assert (count("cache_hits"), count("cache_misses")) == (1, 1)


@pytest.mark.parametrize("source", cases(UNCHECKABLE))
def test_what_cannot_be_checked_is_compiled_every_time(run, source, tmp_path):
    with pytest.warns(UserWarning, match="with no cache.*another process cannot check"):
        before, after, _ = run(source)
    assert not torch.equal(before, after)
    assert not list(tmp_path.rglob("*.zip"))

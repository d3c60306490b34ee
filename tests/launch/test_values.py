import struct

import pytest
import torch

SOURCE = """
#include "kernel_operator.h"
constexpr int kRank = 2;
enum class Mode : uint8_t { kA, kB };

struct Padded { uint8_t a; uint64_t b; int16_t c, d; };
struct Arrays { bool a; uint16_t b[kRank + 1]; float c[kRank][2]; };
#pragma pack(push, 1)
struct Packed { uint8_t a; uint32_t b; };
#pragma pack(pop)
struct alignas(16) Aligned final { Mode a; enum Kind { kX, kY } b; half c; };
struct Busy {
  struct Later;
  using Index = uint32_t;
  static constexpr int kLimit = 1 << 3;
  Busy() : a{1}, b(2), c{3} {}
  explicit Busy(int) noexcept : c{3} { a = 4; }
  Index a = kLimit > 2 ? 1 : 0;
  __aicore__ inline Index Twice() const { return a * 2; }
  bool operator<(const Busy& other) const { return a < other.a; }
  template <class T> T As() { return T{}; }
 public:
  Index b{5}, c = sizeof(int);
};
struct Shifts { int32_t a = 1 << 3, b = 64 >> 1, c = 1 < 2, d = 2 > 1; };
typedef struct { int32_t a; } Untagged;
typedef struct Tag { int32_t a; } Tagged, *TaggedPointer;
using Alias = Padded;
struct Padded Make() { return {}; }
namespace one {
struct Base { int16_t a; };
struct Derived : public Base { int32_t b; };
}
namespace two {
struct Base { int64_t z; };
}
struct Bits { uint32_t a : 3, b; };
struct Overlaid { int32_t a; union { int32_t b; float c; }; };
struct Outer { uint8_t a; Tagged b[2]; struct Inner { double x; } c; };
"""
# Field values, and the layout in the notation of Python's struct module.
LAYOUTS = {
    "Padded": ({"a": 1, "b": 2, "c": -3, "d": 4}, "B7xQhh4x", [1, 2, -3, 4]),
    "Alias": ({"d": 4, "c": -3, "b": 2, "a": 1}, "B7xQhh4x", [1, 2, -3, 4]),
    "Arrays": ({"a": True, "b": range(3), "c": [(1, 2), (3, 4)]}, "?x3H4f", [1, 0, 1, 2, 1, 2, 3, 4]),
    "Packed": ({"a": 1, "b": 2}, "BI", [1, 2]),
    "Aligned": ({"a": 1, "b": 1, "c": 0.5}, "B3xIe6x", [1, 1, 0.5]),
    "Busy": ({"a": 7, "b": 8, "c": 9}, "3I", [7, 8, 9]),
    "Shifts": ({"a": 1, "b": 2, "c": 3, "d": 4}, "4i", [1, 2, 3, 4]),
    "Untagged": ({"a": -1}, "i", [-1]),
    "Derived": ({"a": 1, "b": 2}, "h2xi", [1, 2]),
}


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(kernels, name):
    fields, layout, flat = LAYOUTS[name]
    assert bytes(kernels.struct(name)(**fields)) == struct.pack(f"<{layout}", *flat)


def test_nested_structs(kernels):
    tagged, inner = kernels.struct("Tagged"), kernels.struct("Outer::Inner")
    value = kernels.struct("Outer")(a=1, b=[tagged(a=2), tagged(a=3)], c=inner(x=0.5))
    assert bytes(value) == struct.pack("<B3x2i4xd", 1, 2, 3, 0.5)
    assert value.c.x == 0.5
    with pytest.raises(AttributeError, match="cannot be changed"):
        value.a = 2


@pytest.mark.parametrize(
    ("name", "fields", "error", "message"),
    [
        ("Packed", {"a": 1, "b": 2, "e": 3}, TypeError, "has no field 'e'. Its fields are: a, b"),
        ("Busy", {"a": 1, "b": 2}, TypeError, "is missing field 'c'"),
        ("Packed", {"a": 256, "b": 2}, ValueError, "Field 'a' of Packed is uint8_t"),
        ("Arrays", {"a": 1, "b": [1], "c": []}, ValueError, "'b' of Arrays has 3 elements, but got 1"),
        ("Arrays", {"a": 1, "b": 1, "c": []}, TypeError, "takes a sequence"),
        ("Arrays", {"a": 1, "b": [1, -1, 1], "c": []}, ValueError, r"'b' of Arrays\[1\] is uint16_t"),
        ("Bits", {"a": 1, "b": 2}, TypeError, "Bits has a bit-field"),
        ("Overlaid", {"a": 1}, TypeError, "Overlaid has an anonymous union"),
        ("Base", {}, LookupError, "ambiguous. Give one of: one::Base, two::Base"),
        ("Absent", {}, LookupError, "no struct named 'Absent' in kernel.asc. Its structs are: Padded"),
    ],
)
def test_mistakes_are_explained(kernels, name, fields, error, message):
    with pytest.raises(error, match=message):
        kernels.struct(name)(**fields)


ODD_FIELDS = """
template <class T, int N> struct Pick { using Type = T; template <class U> using Other = U; };
struct Forms {
  int32_t a;
  decltype(a) b{1}, c{2};
  __typeof__(a) d = (1 + 2);
  Pick<int32_t, sizeof(a)>::Type e;
  std::conditional_t<sizeof(a) == 4, int32_t, char> f, g;
  typename Pick<char, (2 > 1)>::template Other<int32_t> h;
  enum class Later : int32_t;
  enum Kind : int32_t { kFirst } i;
  decltype(a) Method() const { return a; }
  bool operator<(const Forms& other) const;
  static constexpr decltype(a) kNoField = 0;
  mutable int32_t j;
};
struct InPadding { int32_t a; int8_t b; int8_t (c); };
struct Callback { int32_t a; void (*b)(int); };
struct Virtual { int32_t a; virtual void Run() {} };
struct Base { int32_t a; };
struct Hiding : Base { int32_t a; };
"""


def test_a_field_is_found_however_its_type_is_written(load_source):
    values = dict(zip("abcdefghij", range(10, 20), strict=True))
    assert bytes(load_source(ODD_FIELDS).struct("Forms")(**values)) == struct.pack("10i", *values.values())


@pytest.mark.parametrize("name", ["InPadding", "Callback", "Virtual", "Hiding"])
def test_a_field_that_cannot_be_set_is_never_left_zero(load_source, name):
    with pytest.raises(TypeError, match=f"{name} .* as bytes"):
        load_source(ODD_FIELDS).struct(name)


@pytest.mark.slow
def test_a_layout_that_follows_a_dtype_needs_that_dtype_at_the_load(load_source):
    text = "using Value = DTYPE_X; struct Tiling { Value factor; };"
    with pytest.raises(TypeError, match=r"depends on a DTYPE_ macro.* defines"):
        load_source(text).struct("Tiling")
    kernels = load_source(text, defines={"DTYPE_X": torch.float16})
    assert bytes(kernels.struct("Tiling")(factor=2.0)) == struct.pack("e", 2.0)


def test_methods_that_are_declared_among_the_fields_hide_none(load_source):
    kernels = load_source("struct Mixed { int a, f(), b; auto g() -> int (*)[3]; int c; };")
    assert bytes(kernels.struct("Mixed")(a=1, b=2, c=3)) == struct.pack("3i", 1, 2, 3)

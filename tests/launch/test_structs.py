import struct

import pytest
import torch

SOURCE = """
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
    assert bytes(load_source(SOURCE).struct("Forms")(**values)) == struct.pack("10i", *values.values())


@pytest.mark.parametrize("name", ["InPadding", "Callback", "Virtual", "Hiding"])
def test_a_field_that_cannot_be_set_is_never_left_zero(load_source, name):
    with pytest.raises(TypeError, match=f"{name} .* as bytes"):
        load_source(SOURCE).struct(name)


@pytest.mark.slow
def test_a_layout_that_follows_a_dtype_needs_that_dtype_at_the_load(load_source):
    text = "using Value = DTYPE_X; struct Tiling { Value factor; };"
    with pytest.raises(TypeError, match=r"depends on a DTYPE_ macro.* defines"):
        load_source(text).struct("Tiling")
    kernels = load_source(text, defines={"DTYPE_X": torch.float16})
    assert bytes(kernels.struct("Tiling")(factor=2.0)) == struct.pack("e", 2.0)

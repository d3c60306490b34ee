import pytest

import ascendc

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _unoptimised(monkeypatch):
    monkeypatch.setenv("ASCENDC_DEBUG", "1")  # Optimising pybind11 takes long.


def test_a_module_follows_a_new_header_within_one_process(write):
    text = """
        #include <pybind11/pybind11.h>
        PYBIND11_MODULE(versions, m) {
        #if __has_include("new.h")
          m.attr("is_new") = true;
        #endif
        }
    """
    source = write("versions.asc", text)
    assert not hasattr(ascendc.load(source), "is_new")
    write("new.h", "")
    assert ascendc.load(source).is_new


def test_an_op_that_is_registered_in_cpp_cannot_be_loaded_twice(write):
    # What torch's macros leave, without the half minute that its headers take.
    macros = """
        struct Library { void def(const char*) {} };
        #define TORCH_LIBRARY(name, m) int TORCH_LIBRARY_static_init_##name; void init(Library& m)
        #define TORCH_LIBRARY_FRAGMENT(name, m) int TORCH_LIBRARY_FRAGMENT_static_init_##name##_0; void init(Library& m)
    """

    def load(macro, op):
        return ascendc.load(write("ops.asc", f'{macros}{macro}(twice, m) {{ m.def("{op}(Tensor x) -> Tensor"); }}'))

    assert load("TORCH_LIBRARY", "first") is load("TORCH_LIBRARY", "first")
    with pytest.raises(ascendc.BuildError, match=r"torch\.ops\.twice, .* restart Python.* TORCH_LIBRARY_FRAGMENT"):
        load("TORCH_LIBRARY", "second")
    load("TORCH_LIBRARY_FRAGMENT", "second")
    with pytest.raises(ascendc.BuildError, match=r"torch\.ops\.twice\.first, "):
        load("TORCH_LIBRARY_FRAGMENT", "first")

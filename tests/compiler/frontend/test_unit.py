import json

import pytest
import torch

SOURCE = """
#define LENGTH(text) (sizeof(text) - 1)
__global__ void k(int32_t* out) { *out = LENGTH(TEXT) + TWICE(TILE); }
"""
AWKWARD = ["C:\\kernels\\", "a\\ ", "1\n#undef TILE", "1\r2", "a\0", "src/*", "http://host", 'R"(', '"open', "it's"]


@pytest.mark.parametrize("value", AWKWARD)
def test_a_value_that_is_not_one_whole_line_of_code_is_refused(load_source, value):
    with pytest.raises(ValueError, match=r"The define TEXT .* json\.dumps"):
        load_source(SOURCE, defines={"TEXT": value, "TILE": 7})


def test_text_that_is_quoted_as_the_error_says_stays_text(load_source, stored):
    text = " ".join([*AWKWARD, "算子"])
    defines = {"TEXT": json.dumps(text, ensure_ascii=False), "TILE": "1'000 /* Elements. */", "TWICE(x)": "(2 * x)"}
    assert stored(load_source(SOURCE, defines=defines).k) == len(text.encode()) + 2000


@pytest.mark.parametrize("name", ["", "1A", "A B", "A=1", "F(x", "F(x) 1 //", "F(x)\\", "A\n", "defined", 3])
def test_a_bad_name_is_refused(load_source, name):
    with pytest.raises(ValueError, match="A define is named by an identifier"):
        load_source(SOURCE, defines={name: 1})


def test_the_name_of_a_dtype_is_held_to_the_same_rule(load_source):
    kernels = load_source("__global__ void k(int32_t* out) { *out = sizeof(DTYPE_X); }")
    with pytest.raises(ValueError, match="A define is named by an identifier"):
        kernels.k.of(dtypes={"X": torch.int8, "Y /*": torch.int8})

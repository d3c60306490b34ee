import pytest
import torch

import ascendc

# A wrong call, its error message, the corrected call, and what the corrected call prints.
CASES = [
    ('printf("%s", n)', "needs text as value 1. Print an integer with %d", 'printf("%d", n)', "-3"),
    ('printf("%d %f", n, n)', "needs a float as value 2. Print an integer", 'printf("%d %ld", n, n)', "-3 -3"),
    ('PRINTF("%d", half(2))', "needs an integer .* Print a float with %f", 'PRINTF("%.1f", half(2))', "2.0"),
    ('printf("%f", "ab")', "needs a float .* Print text with %s", 'printf("%-*s|", 3, "ab")', "ab |"),
    ('printf("%s", (int*)16)', "needs text .* Print a pointer with %p", 'printf("%p", (int*)16)', "0x10"),
    ('printf("%d %d", n)', "needs more than 1 values", 'printf("%d %u", n, 7u)', "-3 7"),
    ('PRINTF("%s")', "needs more than 0 values", 'PRINTF("%s", "a")', "a"),
    ('printf("%n", &n)', "has an unknown conversion", 'printf("%c", 65)', "A"),
    ('printf("100%")', "has an unknown conversion. Write %% for", 'printf("100%%")', "100%"),
]


@pytest.fixture(scope="module")
def say(build):
    lines = (
        f"if (line == {line}) is_wrong ? (void){wrong} : (void){right};"
        for line, (wrong, _, right, _) in enumerate(CASES, 2)
    )
    return build("__global__ __aicore__ void say(int line, bool is_wrong, int n) {\n" + "\n".join(lines) + "}").say[1]


def test_a_value_that_does_not_suit_the_format_is_a_fault_at_its_line(say):
    for line, (_, message, _, _) in enumerate(CASES, 2):
        with pytest.raises(ascendc.KernelError, match=rf'kernel\.asc:{line}: printf: the format ".*" {message}'):
            say(line, True, -3)


@pytest.mark.only_on("host")
def test_the_remedies_print(say, capfd):
    for line, (*_, printed) in enumerate(CASES, 2):
        say(line, False, -3)
        torch.npu.synchronize()
        assert capfd.readouterr().out == printed

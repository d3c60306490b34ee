"""contract.h is the whole interface between the language and the engines, and the language is above the engines."""

import re

import pytest
import torch

from ascendc._paths import CSRC

LANGUAGE, ENGINES = CSRC / "language", CSRC / "engines"


def code_in(folder):
    return "".join(re.sub(r"//.*", "", header.read_text()) for header in sorted(folder.rglob("*.h")))


def test_the_contract_declares_exactly_the_names_that_the_language_uses():
    contract = (ENGINES / "common/ascendc/contract.h").read_text()
    # `fault` and `print` are listed in a comment, indented by three spaces.
    declarations = re.sub(r"//.*|^[ #].*", "", contract.replace("//   ", ""), flags=re.M)
    declared = set(re.findall(r"[\w*&] (\w+)(?:\(| = (?:true|false);| \{ k)", declarations))
    assert set(re.findall(r"\b(?:engine|exports)::(\w+)", code_in(LANGUAGE))) == declared


def test_the_language_does_not_ask_which_engine_it_is_built_for():
    assert re.findall(r"#\s*(?:el)?if.*(?:ASCENDC_CUDA|__CUDA_ARCH__).*", code_in(LANGUAGE)) == []


def test_no_engine_includes_a_header_of_the_language():
    language = {header.relative_to(LANGUAGE).as_posix() for header in LANGUAGE.rglob("*.h")}
    included = set(re.findall(r'#include [<"](?:.*/language/)?(.*)[>"]', code_in(ENGINES)))
    assert "ascendc/contract.h" in included
    assert included & language == set()


@pytest.mark.only_on("host")
def test_a_block_refuses_a_core_from_an_older_runtime(load_source):
    kernels = load_source("""
        #include "kernel_operator.h"
        __global__ __aicore__ void run_with_size(GM_ADDR result, int missing_bytes) {
          AscendcCore core = ascendc::engine::current_core->hardware;
          core.size -= missing_bytes, core.fault = (char*)result + 2, core.fault_capacity = 254;
          result[0] = ascendc::engine::run_block(&core, [=] { result[1] = 1; });
        }
    """)

    def run(missing_bytes):
        result = torch.zeros(256, dtype=torch.uint8, device="npu")
        kernels.run_with_size[1](result, missing_bytes)
        status, has_run, *message = result.tolist()
        return status, has_run, bytes(message).rstrip(b"\0").decode().partition(".")[0]

    assert run(0) == (0, 1, "")
    assert run(8) == (1, 0, "This kernel was built for a newer runtime")
    assert run(128) == (1, 0, "")  # This core ends before the field that points to the message.

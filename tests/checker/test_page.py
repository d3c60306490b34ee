import re

import pytest

from ascendc import _runtime
from checker.fault_cases import ALWAYS_ON, GRAPH_ERRORS, WARNINGS
from support import REPOSITORY

pytestmark = pytest.mark.only_on("host")


def test_the_manual_lists_every_rule_with_its_severity_and_an_example():
    rows = re.findall(r"^\| `([\w-]+)` \| ([\w ]+) \| .+ \|$", (REPOSITORY / "docs/checker.md").read_text(), re.M)
    expected = dict.fromkeys(_runtime.rule_names(), "error")
    for rules, severity in ((WARNINGS, "warning"), (GRAPH_ERRORS, "graph error"), (ALWAYS_ON, "always")):
        expected |= dict.fromkeys(rules, severity)
    assert sorted(rows) == sorted(expected.items())

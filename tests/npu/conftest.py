"""A fixture that runs a test with the checker off and on."""

import warnings

import pytest

import ascendc


@pytest.fixture(params=["unchecked", "checked"])
def with_and_without_the_checker(request):
    with warnings.catch_warnings(), ascendc.check(request.param == "checked"):
        warnings.simplefilter("error", ascendc.CheckWarning)
        yield

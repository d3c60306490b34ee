import warnings

import pytest

import ascendc


@pytest.fixture
def checked():
    """Switches the checker on and makes its warnings errors, so a test that passes has had no report."""
    with warnings.catch_warnings(), ascendc.check():
        warnings.simplefilter("error", ascendc.CheckWarning)
        yield

import warnings

import pytest

import ascendc


@pytest.fixture
def checked():
    """So a test that ends without an exception has shown the checker to be quiet."""
    with warnings.catch_warnings(), ascendc.check():
        warnings.simplefilter("error", ascendc.CheckWarning)
        yield

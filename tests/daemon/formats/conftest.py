import pytest

from tests.collectors import Registry


@pytest.fixture
def registry():
    with Registry() as running:
        yield running

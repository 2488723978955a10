import pytest


@pytest.fixture
def template():
    """These tests make the tables themselves."""
    return "template1"

from contextlib import closing

import pytest

from tests.support.fleet import Fleet


@pytest.fixture
def fleet(db):
    with closing(Fleet(db)) as fleet:
        yield fleet

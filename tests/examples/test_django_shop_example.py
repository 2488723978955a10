import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "django_shop"


@pytest.mark.slow
def test_a_copy_of_the_example_passes_its_own_tests(tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "shop")
    result = subprocess.run(
        [sys.executable, "manage.py", "test"], cwd=copy, capture_output=True, text=True
    )
    assert result.returncode == 0 and "Ran 3 tests" in result.stderr, result.stderr

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "billing"


@pytest.mark.slow
def test_a_copy_of_the_example_passes_its_own_tests(tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "billing")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=copy, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr

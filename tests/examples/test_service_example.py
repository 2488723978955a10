import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "service"


@pytest.mark.slow
def test_a_copy_of_the_example_passes_its_own_tests(tmp_path, db):
    url = (
        db.replace("postgresql:", "postgresql+asyncpg:")
        if "://" in db
        else f"sqlite+aiosqlite:///{db}"
    )
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=shutil.copytree(EXAMPLE, tmp_path / "service"),
        env=os.environ | {"TEST_DATABASE_URL": url},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr

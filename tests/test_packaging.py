"""Installed as users install it, with no extras, it runs outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parent.parent

JOBS = """
from duetime import App

app = App()

@app.schedule("every day at 02:30", tz="Europe/Berlin")
def nightly(fire):
    print("ran at", fire.local.strftime("%Z"))
"""


def run(*argv, cwd, status=0):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def as_wheel(project):
    run(find_uv_bin(), "build", "--wheel", cwd=project)
    (wheel,) = project.glob("dist/*.whl")
    return wheel


def as_git_url(project):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *arguments, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
@pytest.mark.slow
def test_it_runs_outside_the_checkout(tmp_path, package):
    project, home = tmp_path / "project", tmp_path / "home"
    shutil.copytree(ROOT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    home.mkdir()
    uv, lock = find_uv_bin(), ROOT / "requirements.lock"
    run(uv, "venv", "--python", sys.executable, "env", cwd=home)
    run(uv, "pip", "install", "--python", "env", "-c", lock, package(project), cwd=home)
    shutil.rmtree(project)
    (home / "jobs.py").write_text(JOBS)

    def duetime(*arguments, status=0):
        return run(home / "env/bin/duetime", *arguments, "-s", "jobs.py", cwd=home, status=status)

    assert "ran at CE" in duetime("schedules", "fire", "nightly")
    duetime("run", "--once")
    assert [each["status"] for each in json.loads(duetime("firings", "list", "--json"))] == [
        "completed"
    ]
    assert ".[postgres]" in duetime("run", "--db", "postgresql://127.0.0.1/x", status=2)
    assert ".[web]" in duetime("web", status=2)
    for pattern in ("py.typed", "web/**/*.css"):
        assert list(home.glob(f"env/lib/*/site-packages/duetime/{pattern}"))

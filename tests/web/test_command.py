import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
from click.testing import CliRunner

from duetime.cli import main


def test_it_serves_on_loopback_until_interrupted(tmp_path):
    command = [Path(sys.executable).with_name("duetime"), "web", "--port", "0", "--read-only"]
    environment = os.environ | {"DUETIME_WEB_TOKEN": "correct-horse"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            announcement = server.stderr.readline()
            with httpx.Client(
                base_url=announcement.split()[-1], timeout=60, trust_env=False
            ) as web:
                assert web.base_url.host == "127.0.0.1"
                assert web.get("api/").status_code == 401
                web.headers["authorization"] = "Bearer correct-horse"
                assert web.get("api/").json()["report"]["ready"] is False
                assert web.post("api/pause", json={"name": "poll"}).status_code == 403
        finally:
            server.send_signal(signal.SIGINT)
        said = announcement + server.stderr.read()
    assert "Traceback" not in said
    assert "correct-horse" not in said
    assert list(tmp_path.iterdir()) == []


def test_another_address_needs_a_token(sqlite_url):
    arguments = ["web", "--db", sqlite_url, "--host", "0.0.0.0"]
    result = CliRunner().invoke(main, arguments, env={"DUETIME_WEB_TOKEN": ""})
    assert result.exit_code == 2
    assert "needs a token" in result.output


def test_a_port_in_use_is_explained(sqlite_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(main, ["web", "--db", sqlite_url, "--port", port])
    assert result.exit_code == 2
    assert "Choose another --port" in result.output

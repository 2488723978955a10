"""What cron takes from the host's accounts."""

import os

# What sh searches when it is given no PATH. It includes cron's /usr/bin and /bin.
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def login_variables() -> dict[str, str]:
    """What cron gives every job, and a runner under systemd or in a container may lack."""
    import pwd

    try:
        account = pwd.getpwuid(os.geteuid())
        name, home = account.pw_name, account.pw_dir
    except KeyError:  # A container may run as a bare number.
        name, home = os.environ.get("LOGNAME") or str(os.geteuid()), "/"
    defaults = {"HOME": home, "PATH": _DEFAULT_PATH}
    missing = {key: value for key, value in defaults.items() if not os.environ.get(key)}
    return {"LOGNAME": name, "USER": name, **missing}


def search_path() -> str:
    """Where the programs of a crontab that sets no PATH are looked for."""
    return os.environ.get("PATH") or _DEFAULT_PATH


def is_account(name: str) -> bool:
    import pwd

    try:
        pwd.getpwnam(name)
    except KeyError:
        return False
    return True

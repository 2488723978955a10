"""Secrets are named in declarations, and read only when work runs."""

import os
from dataclasses import dataclass

from duetime.errors import DefinitionError


@dataclass(frozen=True, slots=True)
class Env:
    """An environment variable of the runner. Its value is never stored or shown."""

    name: str

    def __post_init__(self) -> None:
        name = self.name
        if not isinstance(name, str) or not (name.isascii() and name.isidentifier()):
            # What was given is not quoted: it may be the secret itself.
            raise DefinitionError(
                "env takes the name of an environment variable",
                'Give a name such as "BILLING_AUTH", and set its value where the runner starts.',
            )

    def read(self) -> str | None:
        """The value now, or None when the variable is unset or empty."""
        return os.environ.get(self.name) or None

"""The words, quoted texts and signs of a schedule file."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from duetime.errors import DefinitionError, Position

_MOST_TOKENS = 1_000_000

WORD, TEXT, STRAY, END = "word", "text", "stray", "end"

Token = re.Match[str]
"""Its `lastgroup` is its kind. Lines and columns are worked out only for the few that need them."""

# A word holds a colon only between digits, as in 03:20. Whatever else is left is a stray.
_TOKEN = re.compile(
    r"""(?:[\s\ufeff\u200b]+|//[^\n]*)*+
    (?: (?P<word>(?:[\w.+*@-]+|/(?!/)|(?<=[0-9]):(?=[0-9]))++)
      | (?P<text>"(?:[^"\\\n]+|\\.)*+"|'(?:[^'\\\n]+|\\.)*+')
      | (?P<sign>[{}\[\],:=;])
      | (?P<stray>["'\#][^\n]*|[\u201c\u201e\u2018][^\n\u201c\u201d\u2019]*.?|.)
      | (?P<end>\Z))""",
    re.VERBOSE,
)
# Errors quote their line, so what may be a credential is masked. Each way has two groups: what
# stays, and what goes.
_SECRET = re.compile(
    r"""(header\s++"[^"]{1,200}+"[\s:=]*+(?:env\s++)?")([^"]++)  # a header's value
      | (\bproxy[\s:=]++["']?+)([^\s"]{1,2000})(?=@)             # a proxy's, however mistyped
      | (://)([^\s"/]+)(?=@)                                     # a URL's login
      | ([?&][\w.-]{1,200}+=)([^\s"&]++)                         # a value in a URL's query
      | (\benv[\s:=]*+\{)([^}]++)                                # a command's variables
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_ESCAPES = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True))


class Tokens:
    """A cursor over one file. `kind` and `text` describe the current token."""

    def __init__(self, source: str, file: str) -> None:
        self.source = source
        self._file = file
        self._all = list(islice(_TOKEN.finditer(source), _MOST_TOKENS + 1))
        if len(self._all) > _MOST_TOKENS:
            cause = f"the file has more than {_MOST_TOKENS:,} words and signs"
            raise DefinitionError(cause, "Split it into several.", Position(file))
        self._counted = (0, 1)
        self._last_line = (-1, "")
        self._line_start = 0
        self._index = -1
        self.kind = self.text = ""
        self.current = self.previous = self._all[0]
        self.advance()

    def advance(self) -> str:
        """Move on, and return the text of the token left behind."""
        left = self.text
        if self.kind != END:
            self._index += 1
            self.previous = self.current
            token = self.current = self._all[self._index]
            kind = self.kind = token.lastgroup or END
            self.text = token[kind]
        return left

    def peek(self, distance: int) -> str:
        token = self._all[min(self._index + distance, len(self._all) - 1)]
        return token[token.lastgroup or END]

    def starts_line(self) -> bool:
        return "\n" in self.current[0]

    def position(self, first: Token, last: Token | None = None) -> Position:
        start = first.start(first.lastgroup or END)
        known, line = self._counted
        line += self.source.count("\n", known, start) - self.source.count("\n", start, known)
        self._counted = (start, line)
        if self._last_line[0] != line:
            self._line_start = self.source.rfind("\n", 0, start) + 1
            end = self.source.find("\n", start)
            text = self.source[self._line_start : end if end >= 0 else None]
            self._last_line = (line, _SECRET.sub(_masked, text))
        column, length = start - self._line_start + 1, (last or first).end() - start
        return Position(self._file, line, column, length, self._last_line[1])


class Places(Mapping[str, Position]):
    """Where each key of a block stands, from the key to the end of its value."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.spans: dict[str, tuple[Token, Token]] = {}

    def __getitem__(self, key: str) -> Position:
        return self._tokens.position(*self.spans[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self.spans)

    def __len__(self) -> int:
        return len(self.spans)


def _masked(secret: re.Match[str]) -> str:
    stays, goes = (str(group) for group in secret.groups() if group)
    return stays + "*" * len(goes)


def unquote(quoted: str) -> str:
    """Escapes are JSON's. Any other backslash stays, for the shell or expression inside."""

    def unescape(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) > 1:
            return chr(int(code[1:], 16))
        return code if code == quoted[0] else _ESCAPES.get(code, escape[0])

    text = _ESCAPE.sub(unescape, quoted[1:-1])
    # Joins surrogate pairs, and raises UnicodeError for half of one.
    return text.encode("utf-16", "surrogatepass").decode("utf-16")

"""Moving through a schedule file. After a mistake, a reader finds its footing and reads on."""

from collections.abc import Collection

from duetime.errors import Problem
from duetime.sources.sched_tokens import END, STRAY, TEXT, WORD, Places, Token, Tokens, unquote

MOST_PROBLEMS = 200
SEPARATORS = (",", ";")
NEWER_KEYS = ("holidays", "after", "after_outcome", "limit")
"""Files that are older than these keys may have the words as names."""


class Mistake(Exception):
    """Abandons one key or block, whose problem is already recorded."""


class TooManyProblems(Exception):
    pass


class Reader:
    """What a grammar is built on. It knows where keys and blocks start, but not what they mean."""

    def __init__(self, tokens: Tokens, kinds: Collection[str]) -> None:
        """`kinds` are the words that open a block."""
        self._tokens = tokens
        self._kinds = kinds
        self._keys: Collection[str] = ()
        """Those of the innermost block."""
        self._places = Places(tokens)
        self.problems: list[Problem] = []

    def _atom(self, wanted: str) -> str:
        tokens = self._tokens
        if tokens.kind == WORD:
            return tokens.advance()
        if tokens.kind != TEXT:
            raise self._expected(wanted, "")
        try:
            return unquote(tokens.advance())
        except UnicodeError:
            fix = "Write the character itself."
            self._report("a \\u escape is half of a surrogate pair", fix, tokens.previous)
            raise Mistake from None

    def _open(self, opener: str, fix: str) -> Token:
        if self._tokens.text != opener:
            raise self._expected(opener, fix)
        self._tokens.advance()
        return self._tokens.previous

    def _has_more(self, opener: Token, closer: str) -> bool:
        tokens = self._tokens
        while tokens.text in SEPARATORS:
            tokens.advance()
        if tokens.text == closer:
            tokens.advance()
            return False
        if tokens.kind == END or tokens.text == "}" or self._at_block():
            self._report(f"this {opener['sign']} is never closed", f"Add a {closer}.", opener)
            return False
        return True

    def _at_key(self) -> bool:
        word, following = self._tokens.text.lower(), self._tokens.peek(1).lower()
        is_name = word in NEWER_KEYS and following in (*SEPARATORS, "}", *self._keys)
        return word in self._keys and not is_name

    def _at_block(self) -> bool:
        tokens = self._tokens
        word, name = tokens.text.lower(), tokens.peek(1).lower()
        is_name = word in NEWER_KEYS and name in ("input", "retry")
        return word in self._kinds and tokens.peek(2) == "{" and name != ":" and not is_name

    def _skip_assignment(self) -> None:
        if self._tokens.text in (":", "="):
            self._tokens.advance()

    def _skip(self) -> None:
        """Pass one token, or a whole bracketed group."""
        tokens = self._tokens
        depth = int(tokens.advance() in ("{", "["))
        while depth and tokens.kind != END and not self._at_block():
            text = tokens.advance()
            depth += (text in ("{", "[")) - (text in ("}", "]"))

    def _skip_to_key(self) -> None:
        tokens = self._tokens
        while not (tokens.text in ("}", "") or self._at_key() or self._at_block()):
            if tokens.kind == WORD and tokens.starts_line():
                return
            self._skip()

    def _require_new(self, key: str, shown: str, token: Token | None = None) -> None:
        if key in self._places.spans:
            cause = f"{shown} is given twice; the first is on line {self._places[key].line}"
            self._report(cause, "Keep one of them.", token)

    def _expected(self, wanted: str, fix: str) -> Mistake:
        tokens = self._tokens
        if tokens.kind == END:
            self._report(f"expected {wanted}, but the file ends", fix, tokens.previous)
        elif tokens.kind == STRAY:
            self._report(*_about_stray(tokens.text))
        else:
            place = tokens.position(tokens.current)  # Its line has any secret masked.
            word = place.text[place.column - 1 :][: min(place.length, 100)]
            found = "quoted text" if tokens.kind == TEXT else repr(word)
            self._report(f"expected {wanted}, but found {found}", fix)
        return Mistake()

    def _report(self, message: str, fix: str, token: Token | None = None) -> None:
        self._add(Problem(message, fix, self._tokens.position(token or self._tokens.current)))

    def _add(self, problem: Problem) -> None:
        self.problems.append(problem)
        if len(self.problems) >= MOST_PROBLEMS:
            raise TooManyProblems


def _about_stray(text: str) -> tuple[str, str]:
    if text[0] in "\"'":
        return "this quote is never closed", "Close it on the same line; \\n makes a line break."
    if text[0] == "#":
        return "# does not start a comment", "Start comments with //."
    if text[0] in "\u201c\u201e\u2018":
        return "these are typographic quotes", 'Use plain ones, as in "UTC".'
    return f"unexpected {text[0]!r}", 'Put text with signs in it in "double quotes".'

"""The grammar of schedule files."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from duetime.errors import DefinitionError, Position, Problem, did_you_mean
from duetime.model import keys, limits
from duetime.model.keys import UNREADABLE
from duetime.model.secrets import Env
from duetime.sources.sched_reader import (
    MOST_PROBLEMS,
    NEWER_KEYS,
    SEPARATORS,
    Mistake,
    Reader,
    TooManyProblems,
)
from duetime.sources.sched_tokens import END, TEXT, WORD, Places, Tokens

_LONGEST_PHRASE = 3000

# Words that carry a value on, as in "2 hours" or "the last day".
_CONTINUES = re.compile(
    r"-?[0-9].*|-|and|the|last|[ap]m|noon|midnight|ms|[smhdw]|week(day|end)s?"
    r"|(milli|micro)?(sec|second|min|minute|hr|hour|day|week|month|quarter|year)s?"
    r"|(mon|tue|wed|thu|fri|sat|sun)[a-z-]*",
    re.IGNORECASE,
)


class Block(NamedTuple):
    kind: str
    name: str
    values: dict[str, Any]
    positions: Mapping[str, Position]
    is_sound: bool
    """Whether it was read without a problem. If not, some values may be `UNREADABLE`."""


def parse_sched(source: str, file: str) -> tuple[list[Block], list[Problem]]:
    parser = _Parser(Tokens(source, file))
    parser.read_file()
    return parser.blocks, parser.problems


_Grammar = dict[str, Callable[["_Parser", str], object]]


class _Parser(Reader):
    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens, _BLOCKS)
        self._headers: dict[str, object] = {}
        self.blocks: list[Block] = []

    def read_file(self) -> None:
        tokens = self._tokens
        try:
            while tokens.kind != END:
                if tokens.text in SEPARATORS:
                    tokens.advance()
                    continue
                try:
                    self._block()
                except Mistake:
                    tokens.advance()
                    while tokens.kind != END and not self._at_block():
                        tokens.advance()
        except TooManyProblems:
            cause = f"reading stopped here, after {MOST_PROBLEMS} problems"
            self.problems.append(Problem(cause, "", tokens.position(tokens.current)))

    def _block(self) -> None:
        tokens, before = self._tokens, len(self.problems)
        kind = tokens.text.lower()
        if kind not in _BLOCKS:
            hint = did_you_mean(kind, _BLOCKS) or "A block starts as in: schedule Nightly {"
            raise self._expected("schedule, command, gateway, limit or holidays", hint)
        tokens.advance()
        self._places, self._headers = Places(tokens), {}
        self._places.spans[""] = (tokens.current, tokens.current)
        name = self._atom(f"the name of the {kind}")
        values = self._body(_BLOCKS[kind], "")
        self.blocks.append(Block(kind, name, values, self._places, len(self.problems) == before))

    def _body(self, grammar: _Grammar, prefix: str) -> dict[str, object]:
        tokens, outer = self._tokens, self._keys
        opener = self._open("{", "Keys go between { and }. Quote a name that has spaces.")
        values: dict[str, object] = {}
        self._keys = grammar
        while self._has_more(opener, "}"):
            if prefix and (key := tokens.text.lower()) not in grammar and key in outer:
                self._report(f"{key} does not belong in retry", "Is a } missing before it?")
                break
            try:
                self._entry(grammar, values, prefix)
            except Mistake:
                self._skip_to_key()
        self._keys = outer
        return values

    def _entry(self, grammar: _Grammar, values: dict[str, object], prefix: str) -> None:
        tokens, spans = self._tokens, self._places.spans
        first, key = tokens.current, tokens.text.lower()
        if tokens.kind != WORD:
            raise self._expected("a key", "Give each key one value.")
        if key not in grammar:
            self._add(keys.unknown_key(tokens.text, grammar, tokens.position(first)))
            if meant := keys.meant_key(key, grammar):
                values.setdefault(meant, UNREADABLE)
            self._skip()
            self._skip_assignment()
            if tokens.kind == WORD and not tokens.starts_line():
                self._skip()
            raise Mistake
        if key != "header":
            self._require_new(prefix + key, key)
        tokens.advance()
        self._skip_assignment()
        values[key] = UNREADABLE
        spans[prefix + key] = (first, first)
        values[key] = grammar[key](self, key)
        spans[prefix + key] = (first, tokens.previous)

    def flag(self, key: str) -> object:
        tokens = self._tokens
        is_stated = tokens.text.lower() in ("true", "false") or (
            tokens.kind in (WORD, TEXT) and not tokens.starts_line() and not self._at_key()
        )
        return self._atom("true or false") if is_stated else True

    def single(self, key: str) -> str:
        if self._at_key() and self._tokens.starts_line():
            self._report(f"{key} has no value", "Give it one, or remove it.", self._tokens.previous)
            raise Mistake
        return self._atom(f"a value for {key}")

    def quoted(self, key: str) -> str:
        if self._tokens.kind != TEXT:
            raise self._expected(f"quoted text after {key}", 'Put the value in "double quotes".')
        return self._atom(key)

    def phrase(self, key: str) -> str:
        """One value of several words, such as `2 hours` or `mon, thu`."""
        tokens = self._tokens
        words = [self.single(key)]
        is_list = key in ("every", "at", "day_of_week", "day_of_month", "business_day", "weekend")
        while True:
            has_comma = is_list and tokens.text == ","
            if has_comma:
                tokens.advance()
            if not self._continues(words[-1], has_comma=has_comma):
                return " ".join(words)
            if len(words) == _LONGEST_PHRASE:
                self._report(f"{key} has more than {_LONGEST_PHRASE:,} words", "Shorten it.")
                raise Mistake
            words[-1] += "," * has_comma
            words.append(self._atom(key))

    def _continues(self, last_word: str, *, has_comma: bool) -> bool:
        tokens = self._tokens
        if tokens.kind != WORD:
            return has_comma and tokens.kind == TEXT
        if self._at_key() or self._at_block():
            return False
        # A misspelt unit or day still belongs to the value; a misspelt key does not.
        awaited = (has_comma or last_word.isdigit()) and not tokens.starts_line()
        return bool(_CONTINUES.fullmatch(tokens.text)) or (awaited and tokens.text.isalpha())

    def phrases(self, key: str) -> str | list[str]:
        return self.items(key) if self._tokens.text == "[" else self.phrase(key)

    def names(self, key: str) -> list[str]:
        tokens = self._tokens
        if tokens.text == "[":
            return self.items(key)
        names = [self.single(key)]
        while tokens.text == ",":
            tokens.advance()
            if tokens.kind in (WORD, TEXT) and not self._at_key():
                names.append(self._atom(key))
        return names

    def items(self, key: str) -> list[str]:
        opener = self._open("[", f'Write a list, as in {key} ["a", "b"].')
        items = []
        while self._has_more(opener, "]"):
            items.append(self._atom("an item or ]"))
        return items

    def table(self, key: str) -> object:
        tokens, before = self._tokens, len(self.problems)
        opener = self._open("{", f'Write it as in {key} {{ name: "value" }}.')
        table, sound, ends_cleanly = {}, keys.PartlyRead(), True
        while self._has_more(opener, "}"):
            is_name = tokens.peek(1) in (":", "=") or tokens.text.lower() in NEWER_KEYS
            if self._at_key() and tokens.starts_line() and not is_name:
                self._report("this { is never closed", "Add a }.", opener)
                break
            try:
                first, name = tokens.current, self._atom("a name")
                self._require_new(f"{key}.{name}", name, first)
                self._skip_assignment()
                table[name] = self.quoted(name)
                self._places.spans[f"{key}.{name}"] = (first, tokens.previous)
                # Entries that run into each other may be one value with a stray quote in it.
                starts_cleanly = ends_cleanly
                ends_cleanly = tokens.text in (*SEPARATORS, "}") or tokens.starts_line()
                if starts_cleanly and ends_cleanly:
                    sound[name] = table[name]
            except Mistake:
                while not (tokens.text in (",", "}", "") or self._at_block()):
                    self._skip()
                    if tokens.starts_line():
                        break
        return table if len(self.problems) == before else sound

    def retry(self, key: str) -> dict[str, object]:
        return self._body(_RETRY, "retry.")

    def secret(self, key: str) -> str | Env:
        if self._tokens.text.lower() != "env":
            return self.quoted(key)
        self._tokens.advance()
        try:
            return Env(self._atom("the name of an environment variable"))
        except DefinitionError as error:
            self._report(error.problems[0].message, error.problems[0].fix, self._tokens.previous)
            raise Mistake from None

    def header(self, key: str) -> dict[str, object]:
        first, name = self._tokens.current, self._atom("the name of a header")
        self._require_new(f"header.{name.lower()}", f"header {name}", first)
        self._places.spans[f"header.{name.lower()}"] = (first, first)
        self._skip_assignment()
        self._headers[name] = self.secret("the header's name")
        return self._headers


_RETRY: _Grammar = dict.fromkeys(keys.RETRY_READERS, _Parser.single)
_RETRY |= dict.fromkeys(("delay", "max_delay"), _Parser.phrase)
_SHARED: _Grammar = {
    "run_as_sudo": _Parser.flag,
    "timeout": _Parser.phrase,
    "retry": _Parser.retry,
    "limit": _Parser.single,
}
_BLOCKS: dict[str, _Grammar] = {
    "schedule": {
        **dict.fromkeys(keys.SCHEDULE_KEYS, _Parser.single),
        **dict.fromkeys(("cron", "rrule", "bespoke", "doc"), _Parser.quoted),
        **dict.fromkeys(("every", "stagger", "grace", "start_within"), _Parser.phrase),
        **dict.fromkeys(("keep_completed", "keep_finished", "min_interval"), _Parser.phrase),
        **dict.fromkeys(("at", "day_of_week", "day_of_month", "business_day"), _Parser.phrases),
        "input": _Parser.table,
        "formerly": _Parser.names,
        "systems": _Parser.names,
        "enabled": _Parser.flag,
        **_SHARED,
    },
    "limit": dict.fromkeys(limits.READERS, _Parser.single),
    "holidays": {
        "code": _Parser.single,
        **dict.fromkeys(("closed", "open"), _Parser.names),
        "weekend": _Parser.phrases,
    },
    "command": {
        **dict.fromkeys(("shell", "cwd", "stdin"), _Parser.quoted),
        "argv": _Parser.items,
        "env": _Parser.table,
        **_SHARED,
    },
    "gateway": {
        **dict.fromkeys(("post", "put", "patch", "delete", "get", "broker"), _Parser.secret),
        "header": _Parser.header,
        "retry_statuses": _Parser.names,
        "proxy": _Parser.secret,
        "celery": _Parser.single,
        "queue": _Parser.single,
        **_SHARED,
    },
}

"""A line of shell as it may be stored and shown. Whatever might be a secret becomes `***`.

Nothing marks a secret as one, so this goes by where a word stands and by how it looks.
"""

import re
from collections.abc import Iterator

_HIDDEN = "***"
_LONGEST_LINE = 300
_LONGEST_WORD = 500

_QUOTED = r"""'[^']*'?|"(?:\\.|[^"\\])*"?|`[^`]*`?|\$\((?:[^()]|\([^()]*\))*\)?"""
_TOKENS = re.compile(
    rf"""(?P<comment>(?<!\S)\#.*)|(?P<operator>[;&|<>()]+)
         |(?P<word>(?:{_QUOTED}|\\.?|[^\s;&|<>()])+)|\s+""",
    re.VERBOSE | re.DOTALL,
)

_SECRET = r"pass|pwd|secret|token|key|auth|cred|bearer|cookie|session|signature|login|dsn"
_SECRET_FLAG = re.compile(
    rf"--?[\w.-]*({_SECRET}|pw|otp|user|header|data|json|\b(pin|form)\b)", re.I
)
_SHORT_FLAG = re.compile(r"-[a-zA-Z]{0,3}?[pPwWakKtuUHdbFs]")
_INTRODUCES_A_SECRET = re.compile(
    r"\W*([\w-]*(pass|passw(or)?d|secret|token|key|auth)|bearer|basic|login|by)\W*", re.I
)
_LABELLED_SECRET = re.compile(rf"((?:{_SECRET})[\w-]*\\?[\"']?\s*[=:]\s*).*", re.I | re.DOTALL)
_URL = re.compile(r"([a-z][\w+.:-]*://)(.*@)?([^/?#]*)([^?#]*)(.*)", re.I | re.DOTALL)
_SCHEMES_OF_PLACES = re.compile(r"https?|ftps?|sftp|ssh|rsync|postgres(ql)?|mysql|rediss?|s3|gs")
_PLAIN_SEGMENT = re.compile(r"([a-z]{1,15}([-_.][a-z]{1,15}){0,3}|v?\d{1,3})?")
_PLAIN_PART = re.compile(
    r"[A-Z]?[a-z]{1,19}|[A-Z]{1,10}|\d{1,4}[a-zA-Z]{0,2}|([a-z]{1,2}|python|php|sqlite)\d{1,2}"
)
_PATH = re.compile(r"(/|\.\.?/|~/|\$\{?\w+\}?/)[\w./*${}%\\-]*")
_VARIABLE = re.compile(r"\$\{?[A-Z_]+\}?")
_DATE = re.compile(r"\$\(date [^()]*\)|`date [^`]*`")
_PRINTERS = ("echo", "printf")
_WITHOUT_PASSWORDS = ("find", "mkdir", "cp", "mv", "rm", "ls", "tar", "test", "[", "flock")
"""Their short flags only look like those that take one."""


def hide_secrets(line: str) -> str:
    shown = ""
    for piece in _pieces(line):
        if len(shown := shown + piece) > _LONGEST_LINE:
            return shown[: _LONGEST_LINE - 1] + "…"
    return shown.strip()


def _pieces(line: str, *, is_quoted: bool = False) -> Iterator[str]:
    program = previous = ""
    for token in _TOKENS.finditer(line):
        text = token[0]
        if token["word"]:
            # What is printed into a pipe is often a password for the next program.
            is_piped = program in _PRINTERS and _is_piped(line, token.end())
            if program in _WITHOUT_PASSWORDS and re.fullmatch(r"-[a-zA-Z0]+", text):
                yield text
                text = ""
            elif is_piped or _follows_its_name(text, previous):
                yield _HIDDEN
            elif not program and re.fullmatch(r"[\w./~-]+|\[", text):
                program = text.rpartition("/")[2]
                yield _word(text) if is_quoted else text
            else:
                yield _word(text)
            previous = text
        elif token["operator"]:
            program, previous = (program if {"<", ">"} & set(text) else ""), text
            yield text
        elif not token["comment"]:
            yield " "


def _is_piped(line: str, start: int) -> bool:
    operators = (token["operator"] or "" for token in _TOKENS.finditer(line, start))
    return next((each for each in operators if each.strip("()")), "") == "|"


def _follows_its_name(word: str, previous: str) -> bool:
    if previous == "<<<":
        return True
    if _VARIABLE.fullmatch(word.strip('"')) or "=" in previous:
        return False
    if _INTRODUCES_A_SECRET.fullmatch(previous):
        return previous.startswith("-") or not word.startswith("-")
    if previous.startswith("--") or len(previous) > 5:
        return bool(_SECRET_FLAG.match(previous)) and not word.startswith("--")
    if previous == "-p":
        return not word.startswith("-")
    # These letters mean many things. A path, a URL or a flag shows that here it is no password.
    bare = word.strip("'\"")
    is_harmless = _PATH.fullmatch(bare) or _URL.fullmatch(bare) or word.startswith("-")
    return bool(_SHORT_FLAG.fullmatch(previous)) and not is_harmless


def _word(word: str) -> str:
    if len(word) > _LONGEST_WORD:
        return _HIDDEN
    if flag := re.match(r"(--[\w.-]+=)(.+)", word, re.DOTALL):
        return flag[1] + (_HIDDEN if _SECRET_FLAG.match(word) else _word(flag[2]))
    if name := re.match(r"[\w.-]+=", word):
        return name[0] + _HIDDEN
    if re.fullmatch(r"--[a-zA-Z][a-z\d-]*|-[a-oq-zA-OQ-Z][a-zA-Z]{0,4}", word):
        return word
    if re.match(r"-[a-zA-Z].", word):
        return word[:2] + _HIDDEN  # As in mysql's -pSECRET.
    if re.fullmatch(_QUOTED, word, re.DOTALL):
        return _quoted(word)
    if url := _URL.fullmatch(word):
        return _url(url)
    if _PATH.fullmatch(_DATE.sub("", word)):
        return re.sub(r"(?=[a-zA-Z]*\d)[a-zA-Z\d]{16,}", _HIDDEN, word)
    return _LABELLED_SECRET.sub(rf"\1{_HIDDEN}", word) if _is_plain(word) else _HIDDEN


def _quoted(word: str) -> str:
    opening, closing = ("$(", ")") if word[0] == "$" else (word[0], word[0])
    text = word[len(opening) :].removesuffix(closing)
    if _URL.fullmatch(text) or not re.search(r"\s", text):
        return opening + _word(text) + closing
    # Within quotes a secret may hold spaces, so nothing says where it ends.
    text = re.sub(r"://.*@", "://@", text, flags=re.DOTALL)
    if label := _LABELLED_SECRET.search(text):
        return (
            f"{opening}{''.join(_pieces(text[: label.start()], is_quoted=True))}{_HIDDEN}{closing}"
        )
    return opening + "".join(_pieces(text, is_quoted=True)) + closing


def _url(url: re.Match[str]) -> str:
    """Webhooks and pings keep their token in the path, and notifiers even in the host."""
    scheme, login, host, path, rest = url.groups()
    is_a_place = _SCHEMES_OF_PLACES.fullmatch(re.split(r"[+:]", scheme.lower())[0])
    if not is_a_place or not re.fullmatch(r"[\w.-]*(:\d+)?", host):
        return scheme + _HIDDEN
    if login and re.search(r"[/?]", login):
        return scheme + _HIDDEN  # The @ may as well be in the path or the query.
    segments = (each if _PLAIN_SEGMENT.fullmatch(each) else _HIDDEN for each in path.split("/"))
    query = rest and rest[0] + _HIDDEN
    return f"{scheme}{f'{_HIDDEN}@' if login else ''}{host}{'/'.join(segments)}{query}"


def _is_plain(word: str) -> bool:
    """Made of ordinary words and short numbers, and not in the shape of a login."""
    if re.search(r"[:/].*@|.=|[^\w\s.,:/@*+%\\{}\[\]$-]", word) and len(word) > 1:
        return False
    parts = re.findall(r"[^\W_]+", word)
    return len(parts) <= 6 and all(map(_PLAIN_PART.fullmatch, parts))

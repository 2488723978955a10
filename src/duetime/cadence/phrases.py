"""A cadence written on one line, split into the keys of a schedule file."""

from duetime.cadence.builder import CADENCE_KEYS
from duetime.cadence.values import LONGEST_TEXT, names_weekdays
from duetime.cadence.words import shown
from duetime.errors import DefinitionError

_KEYWORDS = frozenset({*CADENCE_KEYS, "on", "tz"})
_HOW = 'Write cron text such as "0 9 * * 1-5", or words such as "every day at 02:30".'


def split_cadence_text(text: str) -> dict[str, object]:
    """The `values` for `build_rule`, and "tz" if the text names a zone."""
    if not isinstance(text, str):
        raise DefinitionError(f"a cadence is text, but this is {shown(text)}", _HOW)
    if len(text) > LONGEST_TEXT:
        raise DefinitionError(f"a cadence has at most {LONGEST_TEXT} characters", _HOW)
    values: dict[str, object] = {}
    for keyword, value in _clauses(text):
        if not value:
            raise DefinitionError(f"nothing follows {keyword} in {shown(text)}", _HOW)
        key = _day_key(value) if keyword == "on" else keyword
        if key in values:
            raise DefinitionError(
                f"{key} is given twice in {shown(text)}", "Give it once; commas separate a list."
            )
        values[key] = value
    if not values:
        raise DefinitionError("the cadence is empty", _HOW)
    if "day_of_week" not in values and names_weekdays(values.get("every")):
        values |= {"every": "week", "day_of_week": values["every"]}
    return values


def _clauses(text: str) -> list[tuple[str, str]]:
    """Each keyword with the text up to the next. Text before any keyword is cron."""
    clauses: list[tuple[str, list[str]]] = []
    for word in text.replace('"', " ").replace("'", " ").split():
        if word.lower() in _KEYWORDS:
            clauses.append((word.lower(), []))
        elif clauses:
            clauses[-1][1].append(word)
        else:
            clauses.append(("cron", [word]))
    # A comma may end a clause, but in cron it is a mistake that must not pass unseen.
    return [
        (keyword, " ".join(words).rstrip("" if keyword == "cron" else ", "))
        for keyword, words in clauses
    ]


def _day_key(days: str) -> str:
    is_date = days[0].isdigit() or days.lower().startswith(("the ", "last"))
    return "day_of_month" if is_date else "day_of_week"

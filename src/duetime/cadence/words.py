"""The English that cadences are read from and described in."""

from collections.abc import Callable, Iterable, Sequence

from duetime.durations import HOUR, MILLISECOND, MINUTE, SECOND

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SHORT_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
PLACES = ("first", "second", "third", "fourth", "fifth")
MOST_TIMES_LISTED = 6
HOW_TO_WRITE = 'Write words such as "weekdays at 9:00", or cron such as "0 9 * * 1-5".'
_LENGTHS = (
    (HOUR, "hour"),
    (MINUTE, "minute"),
    (SECOND, "second"),
    (MILLISECOND, "millisecond"),
    (1, "microsecond"),
)


def spellings(names: Sequence[str], first: int = 0) -> dict[str, int]:
    """Each name, whole and in three letters, in lower case, with its number."""
    return {
        spelling.lower(): number
        for number, name in enumerate(names, first)
        for spelling in (name[:3], name)
    }


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    if isinstance(value, int) and value.bit_length() > 200:
        return "a huge number"
    if isinstance(value, str):
        return repr(value if len(value) <= 60 else f"{value[:60]}...")
    if isinstance(value, list | tuple | set | frozenset | dict):
        return f"a {type(value).__name__}"
    return repr(value)[:100]


def listed(items: Iterable[str], joint: str = "and") -> str:
    *most, last = items
    return f"{', '.join(most)} {joint} {last}" if most else last


def runs(numbers: Iterable[int], name: Callable[[int], str] = str) -> list[str]:
    """The numbers in order, with three or more in a row folded into "a to b"."""
    groups: list[list[int]] = []
    for number in sorted(numbers):
        if groups and groups[-1][-1] == number - 1:
            groups[-1].append(number)
        else:
            groups.append([number])
    parts: list[str] = []
    for group in groups:
        parts += [f"{name(group[0])} to {name(group[-1])}"] if len(group) > 2 else map(name, group)
    return parts


def ordinal(number: int) -> str:
    endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"


def every_nth(count: int, unit: str) -> str:
    """What follows "every": "week", or "2 weeks"."""
    return unit if count == 1 else f"{count} {unit}s"


def length_in_words(micros: int) -> str:
    parts = []
    for size, unit in _LENGTHS:
        count, micros = divmod(micros, size)
        if count:
            parts.append(f"1 {unit}" if count == 1 else every_nth(count, unit))
    return listed(parts) if len(parts) > 1 else parts[0].removeprefix("1 ")


def clock_face(second_of_day: int) -> str:
    minutes, second = divmod(second_of_day, 60)
    face = f"{minutes // 60:02}:{minutes % 60:02}"
    return f"{face}:{second:02}" if second else face

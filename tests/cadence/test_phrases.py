import pickle
import random
import re
from pathlib import Path

import pytest

from duetime import Cadence, DefinitionError
from duetime.cadence import UTC_ZONE, build_rule, rule_from_data, split_cadence_text

MANUAL = (Path(__file__).parents[2] / "docs/cadences.md").read_text()


def table(heading):
    """Each phrase of that table in the manual, with the cell beside it."""
    rows = MANUAL.partition(f"| {heading} |")[2].partition("\n\n")[0].splitlines()[2:]
    cells = [row.strip("| ").split(" | ") for row in rows]
    assert cells
    return [(text, words) for texts, words in cells for text in re.findall(r"`(.+?)`", texts)]


def first_line(text, tz="UTC"):
    with pytest.raises(DefinitionError) as raised:
        Cadence.parse(text, tz)
    return str(raised.value).splitlines()[0]


@pytest.mark.parametrize(("text", "words"), table("phrase"))
def test_the_manuals_phrases(text, words):
    cadence = Cadence.parse(text)
    assert cadence.describe().removesuffix(" (UTC)") == words
    as_pasted = text.upper().replace(" ", "\N{NO-BREAK SPACE}").replace("-", "\N{EN DASH}")
    assert Cadence.parse(f" {as_pasted}. ") == cadence
    rule = build_rule(split_cadence_text(text), {}, UTC_ZONE)
    assert rule_from_data(rule.to_data()) == rule
    assert Cadence.parse(rule.text) == cadence


@pytest.mark.parametrize(("text", "why"), table("refused"))
def test_the_manuals_refusals(text, why):
    assert why in first_line(text)


@pytest.mark.parametrize(
    ("phrase", "plain"),
    [
        ("daily at 5", "every day at 05:00"),
        ("daily at 12am and 12 p.m.", "every day at 00:00, 12:00"),
        ("daily at 9 and 5pm", "every day at 09:00, 17:00"),
        ("at 7 in the evening on sundays", "every sun at 19:00"),
        ("nightly at 2am", "every day at 02:00"),
        ("fri through mon @ 9h30", "every fri-mon at 09:30"),
        ("monthly on the 1st, 9 am", "every month on 1 at 09:00"),
        ("1, 8, 15 of the month", "every month on 1, 8, 15"),
        ("the 31st of every month", "every month on 31"),
        ("every two hours", "every 2h"),
        ("every 45 minutes from 9 to 11", "every day at 09:00, 09:45, 10:30"),
        ("every 2 hours on weekdays at half past", "30 */2 * * 1,2,3,4,5"),
        ("every 10 seconds on sunday", "*/10 * * * * 0"),
        ("first and third sunday of the month at 9 and 17", "0 9,17 * * 0#1,0#3"),
        ("first monday of the quarter", "0 0 * 1,4,7,10 1#1"),
        ("first weekday of the year", "0 0 1W 1 *"),
        ("last day of the year", "0 0 L 12 *"),
        ("every day in nov-feb", "0 0 * 1,2,11,12 *"),
        ("daily at 9 in Europe/Berlin", "every day at 09:00 tz Europe/Berlin"),
        ("daily until march 3, 2030", "every day until 2030-03-03"),
    ],
)
def test_a_phrase_means_what_plainer_text_does(phrase, plain):
    assert Cadence.parse(phrase) == Cadence.parse(plain)


def test_a_phrase_leaves_out_what_keywords_may_give():
    assert split_cadence_text("fortnightly") == {"every": "2 weeks"}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("monday at 9 and friday at 17", "begins a second cadence"),
        ("monday at 9, friday at 17", "cannot both apply"),
        ("weekdays except friday", "'except' is not understood"),
        ("dialy at 9", "Did you mean daily?"),
        ("please send it to me", "'please' is not understood. Write words"),
        ("in 5 minutes", "not understood"),
        ("last weekend of the month", "does not go with"),
        ("every 3rd day of the month", "one day in a month, or many"),
        ("every morning at 9pm", "21:00 is not in the morning"),
        ("friday night at 1am", "that day or the next"),
        ("hourly between 9 and 5", "does not end later"),
        ("between 9 and 17", "does not say how often"),
        ("every 7 minutes on weekdays", "needs a time to count from"),
        ("every hour at :60", "no minute 60"),
        ("every year on 30 february", "February has no 30th"),
        ("every year on 29 february", "does not always have"),
        ("6th monday of the month", "cannot count to"),
        ("first monday of every 2 months starting 2026-01-01", "cannot repeat every 2 months"),
        ("first monday of the month at 9 and 17:30", "the same minutes"),
        ("daily until christmas", "needs a full date"),
        ("daily until 30 february 2027", "not a possible date"),
        ("9", "a time or a day"),
        ("utc", "does not say when"),
        ("day_of_week mon on 1", "day_of_week cannot be combined with a day of the month"),
    ],
)
def test_a_refusal_says_why(text, complaint):
    assert complaint in first_line(text)


def test_a_bad_zone_is_refused_in_one_line_that_holds_the_fix():
    assert (
        first_line("daily", "Berlin") == "unknown time zone 'Berlin'. Did you mean Europe/Berlin?"
    )


def test_a_refusal_crosses_processes():
    with pytest.raises(ValueError, match="biweekly") as raised:
        Cadence.parse("biweekly")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_any_mix_of_words_gives_a_cadence_or_a_line_fit_to_show():
    words = [word for text, _ in table("phrase") + table("refused") for word in text.split()]
    words += ["\n", "\0", "\u202e", "\ud800", "\U000e0001" * 70, "9" * 300, "\u0663", ",", "-", "@"]
    choose = random.Random(1)
    for _ in range(3000):
        text = " ".join(choose.choices(words, k=choose.randint(1, 5)))
        try:
            cadence, line = Cadence.parse(text, "Europe/Berlin"), ""
        except DefinitionError as error:
            cadence, line = None, str(error).splitlines()[0]
        if cadence:
            assert eval(repr(cadence)) == cadence
        assert line.isprintable()
        assert len(line) <= 402
        assert not re.search(r"day_of_|calendar_unit|combined with cron", line)

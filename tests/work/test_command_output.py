from random import Random

from duetime.work.command_output import HEAD_KEPT, TAIL_KEPT, CommandOutput, news_in

SECRET = "sesame-hunter22-ses"


def test_a_follower_sees_each_character_once_and_no_secret_however_reads_are_split():
    random = Random(1)
    bits = {"é€\r\n": "é€\n", f"{SECRET} ": "*** ", "\x1b[31mred ": "red ", "sesame ": "sesame "}
    written = random.choices(list(bits), k=3_000)
    unsent, output, seen, followed = "".join(written).encode(), CommandOutput([SECRET]), 0, ""
    while unsent:
        size = random.choice([1, 2, 7, 90])
        output.add(unsent[:size])
        unsent = unsent[size:]
        news, seen = news_in(output.text(is_final=not unsent), seen)
        followed += news
    whole = "".join(map(bits.get, written))
    assert followed == whole
    mark = f"\n[... {len(whole) - HEAD_KEPT - TAIL_KEPT:,} characters left out ...]\n"
    assert output.text() == whole[:HEAD_KEPT] + mark + whole[-TAIL_KEPT:]


def test_the_rest_of_a_secret_that_a_flood_cuts_is_not_kept():
    for cut in range(len(SECRET)):
        output = CommandOutput([SECRET])
        output.add(b"." * 40_000)
        # Colours take up bytes and leave no text, so the cut is among the characters kept.
        output.add(SECRET.encode() + (b"\x1b[0m" * 8_000).ljust(4 * TAIL_KEPT - cut, b"."))
        assert set(output.text(is_final=True).rpartition("\n")[2]) == {"."}


def test_a_follower_that_falls_behind_is_told_how_far():
    output = CommandOutput([])
    output.add(b"a" * 3_000)
    _, seen = news_in(output.text(), 0)
    output.add(b"b" * (100_000 + TAIL_KEPT))
    news, _ = news_in(output.text(), seen)
    assert news == "\n[... 100,000 characters left out ...]\n" + "b" * TAIL_KEPT

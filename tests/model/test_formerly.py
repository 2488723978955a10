import pytest

from duetime.model.work import WorkName
from tests.support.declarations import Declared


def bill():
    pass


def built(**options):
    declared = Declared()
    declared.schedule("every 1h", **options)(bill)
    return declared.build()


def test_it_is_no_part_of_the_definition():
    with_it, without = (built(formerly=each).schedules["bill"] for each in ("charge", None))
    assert with_it.definition() == without.definition()


def test_a_schedule_file_takes_one_name_or_several():
    declared = Declared()
    declared.use_case(bill)
    declared.read(
        """schedule A { every 1h  use_case bill  formerly Old }
           schedule B { every 1h  use_case bill  formerly [Older, "the oldest"] }"""
    )
    formerly = [schedule.formerly for schedule in declared.build().schedules.values()]
    assert formerly == [("Old",), ("Older", "the oldest")]


def test_a_function_is_renamed_with_the_schedule_that_is_named_after_it():
    former = WorkName("use_case", "charge")
    assert built(formerly="charge").work(former).function is bill
    assert built(formerly="charge", name="nightly").work(former) is None


@pytest.mark.parametrize("kind", ["schedule", "use case"])
@pytest.mark.parametrize(
    ("formerly", "message"),
    [
        ({"a": None, "b": "a"}, "b is formerly a, but a {} still has that name"),
        ({"a": "a"}, "a is formerly a, but a {} still has that name"),
        ({"b": "a", "c": ["a"]}, "b and c are both formerly a"),
        ({"b": 7}, "the name of a {} must be text, not int"),
    ],
)
def test_conflicting_names_are_refused(kind, formerly, message):
    declared = Declared()
    for name, names in formerly.items():
        cadence = ["every 1h"] if kind == "schedule" else []
        getattr(declared, kind.replace(" ", "_"))(*cadence, name=name, formerly=names)(lambda: None)
    assert declared.problem().message == message.format(kind)

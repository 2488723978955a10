import pytest

from tests.chaos.harness import Chaos


@pytest.fixture(params=["sqlite", "postgres"])
def chaos(request, tmp_path):
    server = request.getfixturevalue("own_postgres") if request.param == "postgres" else None
    db = server.url(server.create_database()) if server else str(tmp_path / "duetime.db")
    return lambda **options: Chaos(db, tmp_path, seed=7, postgres=server, **options)


@pytest.mark.slow
def test_every_instant_is_accounted_for_and_every_effect_happens_once(chaos):
    with chaos() as run:
        run.deal(7)
        firings, wrong = run.audit()
    assert wrong == []
    assert len(firings) > 50


@pytest.mark.slow
def test_the_audit_fails_when_fencing_is_switched_off(chaos):
    with chaos(fenced=False) as run:
        while not run.doubled_effects() and run.dealt.total() < 12:
            run.deal_one(run.freeze)
        _, wrong = run.audit()
    assert any("with 2 effects" in violation for violation in wrong)

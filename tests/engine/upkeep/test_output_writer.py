from duetime.store.states import State
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.results import AttemptResult


def test_output_so_far_is_fenced_by_the_token_and_outlives_a_crash(app):
    with app._context.store.transaction() as tx:
        tx.firings.insert([NewFiring("job", 4, 0, "", 1, 1, 1, 0, 1, "UTC", None)])
        (seq,) = tx.history.matching()
        tx.claims.start([seq], runner=1, token=7)
        tx.results.save_output([(seq, 7, "half way")])
        tx.results.save_output([(seq, 6, "from a lost claim")])
        tx.results.settle([AttemptResult(seq, 7, State.FAILED, "crashed", "it died")], "runner")
        tx.results.save_output([(seq, 7, "too late")])
        assert tx.history.rows([seq])[0].output == "half way"

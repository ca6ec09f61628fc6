import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from pwcmoe import Ledger, PwcmoeError
from pwcmoe.pac.ledger import Account
from tests.helpers import STORED

VOTES = np.array([0, 1, 1, 2])


def opened(path, fingerprint="0000abcd", **budget):
    return closing(Account(Ledger(path, **budget), fingerprint, 4))


def test_the_secret_the_belief_and_the_spent_budget_survive_a_restart(tmp_path):
    with opened(tmp_path / "ledger", nats_per_answer=0.1, answers=5) as first:
        assert all(first.answer(VOTES) in (0, 1, 2) for _ in range(3))
    with opened(tmp_path / "ledger") as second:
        assert (second.spent, second._secret) == (3, first._secret)
        assert second.log_belief.tolist() == first.log_belief.tolist() != [np.log(0.25)] * 4
        assert [second.answer(np.ones(4, int)) for _ in range(4)] == [1, 1, None, None]
    assert stat.S_IMODE((tmp_path / "ledger").stat().st_mode) == 0o600


def test_threads_cannot_overspend(tmp_path):
    with opened(tmp_path / "ledger", answers=30) as account, ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(account.answer, [VOTES] * 50))
    assert answers.count(None) == 20


def test_an_answer_that_cannot_be_recorded_is_not_given(tmp_path):
    with opened(tmp_path / "ledger") as account:
        account._db.execute("PRAGMA query_only = ON")
        with pytest.raises(sqlite3.OperationalError):
            account.answer(VOTES)


def test_it_opens_once_for_one_bundle_and_one_budget(tmp_path):
    path = tmp_path / "ledger"
    with opened(path, answers=5), pytest.raises(PwcmoeError, match="another station"):
        opened(path)
    for arguments, cause in [
        ({"fingerprint": "ffffffff"}, "of the revision 0000abcd"),
        ({"answers": 6}, "answers = 5, which cannot change"),
        ({"nats_per_answer": 0.5}, "cannot change"),
    ]:
        with pytest.raises(PwcmoeError, match=cause):
            opened(path, **arguments)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE ledger SET spent = 0", "damaged"),
        ("DELETE FROM ledger", "damaged"),
        ("PRAGMA application_id = 0", "not a ledger"),
        ("PRAGMA user_version = 2", "upgrade"),
    ],
)
def test_a_changed_ledger_is_refused_and_left_as_it_is(tmp_path, change, cause):
    with opened(path := tmp_path / "ledger") as account:
        account.answer(VOTES)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(change)
    before = path.read_bytes()
    with pytest.raises(PwcmoeError, match=cause):
        opened(path)
    assert path.read_bytes() == before


def test_a_ledger_of_format_1_opens_whole(tmp_path):
    with opened(shutil.copy(STORED / "ledger", tmp_path)) as account:
        assert (account.nats_per_answer, account.answers, account.spent) == (2**-4, 100, 7)
        assert np.exp(account.log_belief).sum() == pytest.approx(1)
        assert account.answer(VOTES) in (0, 1, 2)

import itertools
import threading
import time

import numpy as np
import pytest

from core.errors import Cancelled
from gftui.app.lab import Lab
from gftui.app.pace import BYTES_PER_SECOND, Pace
from gftui.app.store import Outcome, Store
from gftui.study import Job, Pending


@pytest.fixture
def lab():
    lab = Lab(lambda: None)
    yield lab
    lab.close()


def want(lab, *jobs):
    with lab.frame():
        for job in jobs:
            lab.maybe(job)


def finish(lab):
    deadline = time.monotonic() + 60
    while lab.busy:
        assert time.monotonic() < deadline
        time.sleep(0.002)


def endless(key, begun, ended):
    def compute(progress):
        try:
            for count in itertools.count():
                begun.set()
                progress(lambda count=count: count)
        except Cancelled:
            ended.set()
            raise

    return Job(key, compute)


def test_a_job_that_is_no_longer_wanted_is_cancelled(lab):
    begun, ended = threading.Event(), threading.Event()
    old, new = endless("old", begun, ended), Job("new", lambda _: 2)
    want(lab, old)
    assert begun.wait(60)
    want(lab, new)
    assert ended.wait(60)
    finish(lab)
    assert lab.get(new) == 2
    with pytest.raises(Pending):
        lab.get(old)


def test_a_long_job_lets_a_short_one_through_and_goes_on(lab):
    begun, ended, done = (threading.Event() for _ in range(3))
    long = endless("long", begun, ended)
    want(lab, long)
    assert begun.wait(60)
    want(lab, long, Job("short", lambda _: done.set()))
    assert done.wait(60)
    assert not ended.is_set()


def test_jobs_never_run_at_the_same_moment(lab):
    inside, overlaps = [], []

    def compute(progress):
        for _ in range(30):
            inside.append(1)
            threading.Event().wait(0.001)
            overlaps.append(len(inside))
            inside.pop()
            progress(list)

    want(lab, *(Job(key, compute) for key in range(5)))
    finish(lab)
    assert overlaps == [1] * 150


def test_the_store_forgets_the_oldest_but_not_what_is_precious_or_in_use():
    store = Store()
    for key in range(200):
        store.put(key, Outcome(np.zeros(1 << 17), precious=key == 1), in_use={0})
    kept = [key for key in range(200) if store.get(key)]
    assert kept == [0, 1, *range(154, 200)]


def test_paints_keep_to_the_pace_of_a_slow_link(monkeypatch):
    now = [100.0]
    monkeypatch.setattr("gftui.app.pace.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    pace = Pace()
    assert pace.wait() == 0
    for _ in range(100):
        now[0] += pace.wait()
        pace.spend(9000)
    assert 100 * 9000 / (now[0] - 100) == pytest.approx(BYTES_PER_SECOND, rel=0.05)

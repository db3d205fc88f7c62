"""A captured function recurses as deep as the plain one, which needs no C stack for that."""

import pytest

from tests.support import pythons, workers

DESCEND = """
    import signal, sys, threading
    from concurrent.futures import ThreadPoolExecutor
    import sotd
    from sotd import psdb

    @sotd.to_static
    def descend(n, end):
        psdb.fallback()
        return descend(n - 1, end) + 1 if n else end()

    def run():
        assert descend(DEPTH, int) == DEPTH
        try:
            descend(DEPTH + 100, int)
        except RecursionError:
            print("raised")
        descend(DEPTH, lambda: len(signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])))
        assert signal.SIGUSR1 in signal.pthread_sigmask(signal.SIG_BLOCK, [])

    DEPTH = 20_000
    sys.setrecursionlimit(DEPTH + 50)
    threading.stack_size(1 << 20)
    with ThreadPoolExecutor() as pool:
        pool.submit(run).result()
    run()
    assert sotd.stats().fallbacks > 6 * DEPTH
"""


@pytest.mark.parametrize("version", pythons.VERSIONS)
def test_a_raised_recursion_limit_can_be_used_up(version, session_home):
    command = workers.require(version), session_home.script(DESCEND)
    done = session_home.finish(session_home.start(*command, SOTD_STRICT=0))
    assert done.stdout.split() == ["raised", "raised"]


def test_greenlets_switch_at_the_bottom_of_a_deep_recursion(session_home):
    script = """
        import sys
        import sotd
        from greenlet import getcurrent, greenlet
        from sotd import psdb

        @sotd.to_static
        def descend(n):
            psdb.fallback()
            return descend(n - 1) + 1 if n else getcurrent().parent.switch()

        sys.setrecursionlimit(100_000)
        sleepers = {depth: greenlet(descend) for depth in (50_000, 20_000)}
        for depth, sleeper in sleepers.items():
            sleeper.switch(depth)
        print(*(sleeper.switch(1) for sleeper in sleepers.values()))
    """
    assert session_home.run_worker(script, SOTD_STRICT=0).stdout == "50001 20001\n"

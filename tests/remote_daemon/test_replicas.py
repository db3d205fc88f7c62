"""Daemons that share a Redis server, and workers that move between them."""

import contextlib
import signal

import pytest

from tests.local_daemon.harness import LENIENT, ONE_CALL, ONE_GRAPH, eventually
from tests.remote_daemon.proxy import Proxy


@pytest.fixture
def red_stats(monkeypatch):
    def stats(daemon):
        with monkeypatch.context() as patch:
            patch.setenv("SOTD_TENANT", "red")
            return daemon.stats()

    return stats


def test_replicas_do_each_piece_of_work_once(cluster, red_stats):
    redis, a, b = cluster.replicas(f"--compiler={cluster.gated_compiler()}")
    script = f"""
        import paddle

        def on(address):
            os.environ["SOTD_ADDRESS"] = address
            exec({ONE_GRAPH!r}, globals())

        join(*[fork(lambda: on(address)) for address in sys.argv[1:]])
    """
    workers = cluster.worker(script, *[a.address, b.address] * 3)
    eventually(lambda: [red_stats(each).queue_seconds.count for each in (a, b)] == [1, 1])
    (cluster.scripts / "go").touch()
    assert [report["native_ops"] > 0 for report in workers.reports()] == [True] * 6
    both = [red_stats(a), red_stats(b)]
    assert sum(stats.translations for stats in both) == 1
    assert sum(stats.compilations for stats in both) == 1
    assert sum(stats.shared_compilations for stats in both) >= 1

    newcomer = cluster.daemon(*cluster.sharing, "--compiler=no-such-compiler")
    report = cluster.run(ONE_GRAPH, SOTD_ADDRESS=newcomer.address)
    assert (report["translations"], report["round_trips"]) == (0, 1)
    assert report["native_ops"] == report["captured_ops"] > 0
    assert eventually(lambda: red_stats(newcomer).saved_compile_seconds) == pytest.approx(
        sum(stats.compilation_seconds.sum for stats in both)
    )
    assert redis.keys("lease") == []
    assert "hunter2" not in a.log() + a.sotd("status").stdout  # Of the password, in any form.


def test_variants_of_both_replicas_join_and_tenants_stay_apart(cluster):
    blue = {"SOTD_TOKEN_FILE": cluster.token("blue", "admin")}
    redis, a, b = cluster.replicas()

    def translations(daemon, *values, **variables):
        script = "for value in sys.argv[1:]: check('x + \"!\"', value)\nreport()"
        report = cluster.run(script, *values, SOTD_ADDRESS=daemon.address, **variables)
        return report["translations"]

    assert (translations(a, "one"), translations(b, "one", "two")) == (1, 1)
    assert translations(a, "one", "two") == 0
    reds = set(redis.keys("entry"))
    assert translations(b, "one", **blue) == 1
    assert translations(a, "one", **blue) == 0
    cluster.sotd("cache", "clear", **blue)
    assert set(redis.keys("entry")) == reds
    assert translations(b, "one", **blue) == 1


@pytest.mark.parametrize("harm", ["flipped", "cut", "swapped"])
def test_an_altered_entry_is_rejected_and_counted(cluster, harm):
    redis, a, b = cluster.replicas()
    cluster.run("""check("x, 'a needle'", 1); report()""", SOTD_ADDRESS=a.address)
    one, other = redis.keys("entry")
    assert "needle" not in redis.run("MGET", one, other)
    for command in {
        "flipped": [("BITFIELD", one, "INCRBY", "u1", 300, 1)],
        "cut": [("SET", one, "short")],
        "swapped": [("RENAME", one, "spare"), ("RENAME", other, one), ("RENAME", "spare", other)],
    }[harm]:
        redis.run(*command)
    report = cluster.run("""check("x, 'a needle'", 1); report()""", SOTD_ADDRESS=b.address)
    assert (report["translations"], report["warnings"]) == (1, [])
    assert b.stats().remote.rejected == 1
    assert "has been altered, and is rejected" in b.log()


JOB = """
import itertools, select

def work():
    for n in itertools.count():
        if select.select([sys.stdin], [], [], 0.01)[0]:
            return report()
        check(f"x + {n}", 1)

join(*[fork(work) for _ in range(2)])
"""


def test_a_job_outlives_a_daemon_and_redis(cluster, red_stats):
    redis, a, b = cluster.replicas("--remote_timeout=500ms")

    def await_work_of(daemon):
        before = red_stats(daemon).translations
        eventually(lambda: red_stats(daemon).translations > before + 2)

    job = cluster.worker(JOB, **LENIENT)
    await_work_of(a)
    a.process.kill()
    await_work_of(b)
    redis.process.send_signal(signal.SIGSTOP)
    eventually(lambda: "no answer within 500 ms" in b.stats().remote.problem)
    await_work_of(b)
    redis.process.kill()
    eventually(lambda: "refused" in b.stats().remote.problem)
    await_work_of(b)
    assert "left out" in b.sotd("status").stdout
    redis.start()
    eventually(lambda: redis.keys("entry"))
    # One translation at most was cut off, and ran eagerly.
    assert [len(report["warnings"]) <= 1 for report in job.reports()] == [True, True]


@pytest.mark.parametrize("fault", ["dead daemon", "stalled worker"])
def test_a_replica_takes_over_a_lease(cluster, red_stats, fault):
    _, a, b = cluster.replicas(f"--handover_after={'1h' if fault == 'dead daemon' else '1s'}")
    cluster.worker(f"with pausing_in_translation(): {ONE_CALL}", SOTD_ADDRESS=a.address).paused()
    # Well below the time after which it would go ahead without the lease.
    waiter = cluster.worker(ONE_CALL, SOTD_ADDRESS=b.address, SOTD_FUNCTION_LIMIT=25)
    if fault == "dead daemon":
        eventually(lambda: red_stats(b).streams == 1)
        a.process.kill()
    assert waiter.report()["translations"] == 1


def test_a_wrong_password_is_named_and_not_shown(cluster):
    cluster.replicas()
    (cluster.scripts / "password").write_text("hunter2\n")
    daemon = cluster.daemon(*cluster.sharing, f"--remote_password_file={cluster.scripts}/password")
    assert cluster.run(ONE_CALL, SOTD_ADDRESS=daemon.address)["translations"] == 1
    assert "the password is wrong" in daemon.log()
    assert "hunter2" not in daemon.log()


def test_workers_pass_over_a_frozen_or_draining_daemon_without_a_warning(cluster, red_stats):
    frozen, draining, last = cluster.daemon(), cluster.daemon("--drain_limit=1h"), cluster.daemon()
    paused = f"with pausing_in_translation(): {ONE_CALL}"
    slow = cluster.worker(paused, SOTD_ADDRESS=draining.address)
    slow.paused()
    frozen.process.send_signal(signal.SIGSTOP)
    draining.process.terminate()
    eventually(lambda: not draining.socket())
    assert cluster.run(ONE_CALL, SOTD_TIMEOUT=9)["translations"] == 1
    assert red_stats(last).translations == 1
    assert slow.report()["translations"] == 1
    assert draining.process.wait() == 0


def test_workers_spread_over_the_addresses_of_a_name_and_fail_over(cluster, red_stats):
    first = cluster.daemon()
    second = cluster.daemon(f"--listen=127.0.0.2:{first.port}")
    script = """
        import socket

        def two_records(name, port, flags=0, real=socket.getaddrinfo, **options):
            return [real(ip, port, **options)[0] for ip in ("127.0.0.1", "127.0.0.2")]

        socket.getaddrinfo = lambda name, *rest, real=socket.getaddrinfo, **options: (
            two_records if name == "localhost" else real
        )(name, *rest, **options)
        for _ in range(2):
            join(*[fork(lambda: check("x + 1", 1)) for _ in range(24)])
            pause()
    """
    workers = cluster.worker(script, SOTD_ADDRESS=first.address)
    workers.paused()
    counts = [red_stats(daemon).workers for daemon in (first, second)]
    assert (sum(counts), min(counts) > 0) == (24, True)
    first.process.kill()
    first.process.wait()
    workers.reports()
    assert red_stats(second).workers == counts[1] + 24


def test_threads_wait_for_a_slow_name_server_and_nobody_for_a_dead_one(cluster):
    daemon = cluster.daemon()
    script = """
        import socket
        from concurrent.futures import ThreadPoolExecutor

        def getaddrinfo(name, port, *rest, flags=0, real=socket.getaddrinfo, **options):
            if not flags and name != "127.0.0.1":
                time.sleep(0.2 if name == "localhost" else 3600)
            return real(name, port, *rest, flags=flags, **options)

        socket.getaddrinfo = getaddrinfo
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: check(f"x + {n}", 1), range(4)))
        os.environ.update(SOTD_ADDRESS=sys.argv[1], SOTD_TIMEOUT="0.1", SOTD_STRICT="0")
        check("x - 1", 1)
        report()
    """
    report = cluster.run(script, f"unanswered.invalid:{daemon.port}")
    assert (report["translations"], report["fallbacks"]) == (4, 1)
    assert "unanswered.invalid could not be resolved" in report["warnings"][0]


def test_a_warm_first_call_takes_few_round_trips(cluster):
    """At 2 ms each, under 20 ms in all. `./dev bench cluster` has the time itself."""
    daemon = cluster.daemon()
    script = """
        import paddle
        model = sotd.to_static(paddle.nn.Sequential(paddle.nn.Linear(4, 4), paddle.nn.ReLU()))
        x = paddle.ones([2, 4])

        def run():
            check("x + 1 if x.sum() > 0 else x", model(x) + 1)
            report()

        for address in sys.argv[1:]:
            os.environ["SOTD_ADDRESS"] = address
            join(fork(run))
    """
    with contextlib.ExitStack() as stack:
        proxies = [stack.enter_context(Proxy(daemon.port, delay=0.002)) for _ in range(4)]
        addresses = [each.address for each in (daemon, *proxies)]
        _, *reports = cluster.worker(script, *addresses, SOTD_BACKEND="replay").reports()
    for warm, proxy in zip(reports, proxies, strict=True):
        assert (warm["translations"], warm["remote_hits"], warm["round_trips"]) == (0, 3, 3)
        assert proxy.connections == 1
    # On a busy machine, heartbeats and late acknowledgements add to a count.
    assert min(proxy.round_trips for proxy in proxies) < 10

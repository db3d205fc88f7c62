"""Stats, metrics, health, reflection and the log."""

import base64
import json
import math
import re
import shutil
import subprocess
import urllib.error

import pytest

from tests.local_daemon.harness import ONE_CALL, eventually
from tests.remote_daemon.servers import Prometheus, fetch
from tests.support import needs
from tests.support.pythons import ROOT

DEPLOY = ROOT / "deploy"

WORK = """
import paddle

@sotd.to_static
def branch(x):
    return x.exp() if x.sum() > 0 else x

@sotd.to_static
def greet(name):
    return name + "!"

def work(names):
    branch(paddle.ones([4]))
    sotd.wait()
    for name in names:
        greet(name)
    report()

join(fork(lambda: work("abc")))
join(fork(lambda: work("a")))
"""


def test_prometheus_and_stats_agree_with_what_was_done(cluster):
    monitor = cluster.token("*", "monitor")
    daemon = cluster.daemon("--metrics=127.0.0.1:0")
    config = (DEPLOY / "prometheus/prometheus.yml").read_text()
    config = re.sub(r"targets: .*", f'targets: ["{daemon.stats().metrics_address}"]', config)
    config = re.sub(r"password_file: .*", f"password_file: {monitor}", config)
    (cluster.scripts / "prometheus.yml").write_text(config.replace("15s", "500ms"))
    shutil.copy(DEPLOY / "prometheus/alerts.yml", cluster.scripts)
    prometheus = Prometheus(cluster, cluster.scripts / "prometheus.yml")
    eventually(lambda: prometheus.query('sotd_translations_total{tenant="red"}') == [0])

    cold, warm = cluster.worker(WORK).reports()
    assert (cold["translations"], cold["graphs"], warm["remote_hits"]) == (5, 2, 3)
    cluster.sotd("status", status=1, SOTD_TOKEN_FILE=None)
    eventually(lambda: prometheus.query("sum(sotd_denials_total)") == [1])
    eventually(lambda: prometheus.query("sum(sotd_streams)") == [0])

    stats = json.loads(cluster.sotd("stats", "--json").stdout)
    frame, sir = stats["caches"]["frame"], stats["caches"]["sir"]
    compile_seconds = stats["compilation_seconds"]["sum"]
    for series, in_stats, expected in [
        ("translations_total{", stats["translations"], 5),
        ("translation_seconds_count{", stats["translation_seconds"]["count"], 5),
        ("compilations_total{", stats["compilations"], 2),
        ('compilation_seconds_bucket{le="+Inf",', sum(stats["compilation_seconds"]["counts"]), 2),
        ("queue_seconds_count{", stats["queue_seconds"]["count"], 2),
        ("saved_compile_seconds_total{", stats["saved_compile_seconds"], compile_seconds),
        ("workers{", stats["workers"], 2),
        ('cache_hits_total{cache="frame",', frame["hits"], 3),
        ('cache_misses_total{cache="frame",cause="absent",', frame["miss_causes"]["absent"], 3),
        ('cache_misses_total{cache="frame",cause="guards",', frame["miss_causes"]["guards"], 2),
        ('cache_entries{cache="frame",', frame["entries"], 3),
        ('cache_hits_total{cache="sir",', sir["hits"], 2),
        ('cache_misses_total{cache="sir",', sir["misses"], 2),
        ('breaks_total{reason="branch-on-tensor",', stats["top_breaks"][0]["count"], 2),
        ("errors_total{", stats["refusals"], 0),
    ]:
        (scraped,) = prometheus.query(f'sum(sotd_{series}tenant="red"}})')
        assert (scraped, in_stats) == pytest.approx((expected, expected)), series
    (retranslated,) = stats["top_retranslated"]
    assert (retranslated["name"].split()[0], retranslated["count"]) == ("greet", 3)
    table = cluster.sotd("stats").stdout
    assert re.search(r"^frame +3 +5 +3 .* 3 absent, 2 guards$", table, re.MULTILINE), table
    assert re.search(r"^ +2  branch-on-tensor", table, re.MULTILINE), table

    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(queries) >= len(panels) > 10
    for query in queries:
        values = prometheus.query(re.sub(r"\$__\w+", "10m", query).replace("$tenant", "red"))
        assert values and not any(map(math.isnan, values)), query
    for name in re.findall(r"sotd_\w+", (DEPLOY / "prometheus/alerts.yml").read_text()):
        assert prometheus.query(name), name

    url = f"http://{daemon.stats().metrics_address}/metrics"
    text = fetch(url, **basic(monitor))
    promtool = [needs.program("promtool", package="prometheus"), "check", "metrics"]
    subprocess.run(promtool, input=text, text=True, check=True)
    for headers in ({}, basic(cluster.variables["SOTD_TOKEN_FILE"])):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            fetch(url, **headers)


def basic(token_file):
    pair = f"anyone:{token_file.read_text().strip()}"
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


def test_a_stock_client_gets_health_and_reflection_over_tls(cluster):
    daemon = cluster.daemon("--drain_limit=1h")
    script = r"""
        import os, sys
        import grpc

        trust = grpc.ssl_channel_credentials(open(os.environ["SOTD_CA_FILE"], "rb").read())
        with grpc.secure_channel(sys.argv[1], trust, [("grpc.enable_http_proxy", 0)]) as channel:
            ask = channel.stream_stream(
                "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
            )
            list_services = b"\x3a\x00"
            assert b"sotd.v1.Daemon" in next(ask(iter([list_services])))
            methods = {b"sotd.v1.Daemon": b"Stats", b"grpc.health.v1.Health": b"Watch"}
            for symbol, method in methods.items():
                file_containing = b"\x22" + bytes([len(symbol)]) + symbol
                assert method in next(ask(iter([file_containing])))
            states = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"\x0a\x0esotd.v1.Daemon")
            for _ in range(2):
                print({1: "SERVING", 2: "NOT_SERVING"}[next(states)[1]], flush=True)
    """
    cluster.worker(f"with pausing_in_translation(): {ONE_CALL}").paused()
    client = cluster.start_worker(script, daemon.address)
    assert client.stdout.readline() == "SERVING\n", client.stderr.read()
    daemon.process.terminate()
    assert cluster.finish(client).stdout == "NOT_SERVING\n"


def test_the_log_is_json_with_request_ids_and_rotates(cluster):
    daemon = cluster.daemon("--log_format=json", "--log_level=debug", "--log_mb=1")
    name = 'a"b\\\n\x1b[2Jü'
    script = f"""
        f = define("x + 1")
        f.__qualname__ = {name!r}
        sotd.to_static(f)(1)
        report()
    """
    cluster.run(script)
    refusal = cluster.sotd("stop", status=1).stderr
    eventually(lambda: "Translate for tenant red" in daemon.log())
    lines = [json.loads(line) for line in daemon.log().splitlines()]

    def request_of(words):
        (request,) = [line["request"] for line in lines if words in line["message"]]
        return request

    assert request_of(r'translated a"b\ \x1b[2J\xc3\xbc') == request_of("Translate for") != ""
    assert f"[request {request_of('Stop from')}]" in refusal

    with (daemon.path / "daemon.log").open("a") as log:
        log.write("{}\n" * 400_000)
    daemon.process.kill()
    daemon.process.wait()
    daemon.launch("--listen=127.0.0.1:0", "--plaintext", "--log_mb=1")
    assert "listens at" in daemon.log() and len(daemon.log()) < 1000
    assert (daemon.path / "daemon.1.log").stat().st_size > 1 << 20

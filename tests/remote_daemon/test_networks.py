"""Proxies, names, IPv6 and Redis, as people have them."""

import socket
import ssl

import pytest

from sotd import _settings
from sotd._daemon import tcp
from sotd._daemon.patience import Patience
from sotd._daemon.wire import TlsWire
from tests.local_daemon.harness import LENIENT, ONE_CALL, eventually
from tests.remote_daemon.servers import PASSWORD, Redis, fetch, free_port
from tests.support import needs

NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} ssl http2;
    ssl_certificate {certificate}; ssl_certificate_key {key};
    {setting}
    location / {{ grpc_pass grpcs://127.0.0.1:{daemon}; }}
  }}
}}
"""
LARGE_CALL = """
    names = {}
    exec(f"def f(x): return x + len({os.urandom(1_000_000).hex()!r})", names)
    assert sotd.to_static(names["f"])(1) == 2_000_001
    report()
"""


def is_listening(port):
    return tcp.is_listening(tcp.Endpoint(_settings.Host("127.0.0.1", port), "127.0.0.1"), 1)


@pytest.mark.parametrize(
    "setting", ["", "client_max_body_size 0;", "client_max_body_size 0; ssl_ecdh_curve X25519;"]
)
def test_a_large_translation_through_nginx(cluster, setting):
    daemon, port, config = cluster.daemon(), free_port(), cluster.scripts / "nginx.conf"
    files = {"certificate": cluster.certificate, "key": cluster.key}
    config.write_text(NGINX.format(port=port, daemon=daemon.port, setting=setting, **files))
    nginx = needs.program("nginx", package="nginx")
    cluster.start(nginx, "-e", "nginx.log", "-p", cluster.scripts, "-c", config)
    eventually(lambda: is_listening(port))
    report = cluster.run(LARGE_CALL, SOTD_ADDRESS=f"localhost:{port}", **LENIENT)
    if setting:
        assert (report["translations"], report["warnings"]) == (1, [])
    else:
        assert "client_max_body_size" in report["warnings"][0]


def test_a_handshake_takes_one_hello_and_a_name_may_end_in_a_dot(cluster, monkeypatch):
    daemon, hellos = cluster.daemon(), []
    monkeypatch.setenv("SOTD_CA_FILE", str(cluster.authority.certificate))
    context = tcp.tls_context()
    context._msg_callback = lambda *event: hellos.append(
        event[4] == ssl._TLSMessageType.CLIENT_HELLO
    )
    with socket.create_connection(("127.0.0.1", daemon.port)) as connection:
        TlsWire(connection, context, "localhost.").shake_hands(Patience(60))
    assert sum(hellos) == 1


def test_an_intermediate_authority_will_do(cluster):
    intermediate = cluster.authority.subordinate("team")
    cluster.certificate, cluster.key = intermediate.issue("localhost")
    cluster.daemon()
    assert cluster.run(ONE_CALL, SOTD_CA_FILE=intermediate.certificate)["translations"] == 1


def test_an_ipv6_zone_is_kept():
    (endpoint,) = tcp.resolve(_settings.Host("fe80::1%lo", 7683), 1)  # Nothing is sent.
    assert endpoint.ip == "fe80::1%lo"


def test_metrics_on_ipv6(cluster):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    address = f"[::1]:{free_port()}"
    cluster.bare_daemon("--listen=127.0.0.1:0", "--plaintext", f"--metrics={address}")
    assert "sotd_" in fetch(f"http://{address}/metrics")


def sharing(cluster, url):
    (cluster.scripts / "key").write_text("k" * 32)
    (cluster.scripts / "password").write_text(PASSWORD)
    files = (
        f"--remote_key_file={cluster.scripts}/key",
        f"--remote_password_file={cluster.scripts}/password",
    )
    return f"--remote_cache={url}", "--remote_timeout=1m", *files


def test_a_redis_without_a_password_is_told_apart(cluster):
    redis = Redis(cluster, password="")
    daemon = cluster.daemon(*sharing(cluster, f"redis://127.0.0.1:{redis.port}"))
    assert "it has no password" in daemon.stats().remote.problem


def test_leases_are_given_back_where_scripts_are_denied(cluster):
    redis, *_ = cluster.replicas()
    assert redis.run("ACL", "SETUSER", "default", "-@scripting") == "OK"
    assert cluster.run(ONE_CALL)["translations"] == 1
    eventually(lambda: "cmdstat_pexpire" in redis.run("INFO", "commandstats"))
    assert not redis.keys("lease")


def test_redis_over_tls(cluster):
    port, files = (
        free_port(),
        ("--tls-cert-file", cluster.certificate, "--tls-key-file", cluster.key),
    )
    redis = Redis(cluster, options=["--tls-port", str(port), "--tls-auth-clients", "no", *files])
    trust = f"--remote_ca={cluster.authority.certificate}"
    for _ in range(2):
        daemon = cluster.daemon(*sharing(cluster, f"rediss://localhost:{port}"), trust)
        report = cluster.run(ONE_CALL, SOTD_ADDRESS=daemon.address)
    assert redis.keys("entry") and report["translations"] == 0
    for host, flags in ("localhost", []), ("127.0.0.1", [trust]):
        daemon = cluster.daemon(*sharing(cluster, f"rediss://{host}:{port}"), *flags)
        assert "its certificate is not trusted" in daemon.stats().remote.problem

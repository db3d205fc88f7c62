"""TLS, tokens, certificates, tenants and roles."""

import json
import shutil

from tests.local_daemon.harness import LENIENT, MANY_CALLS, ONE_CALL, eventually
from tests.remote_daemon.servers import Authority, replace


def assert_refused(cluster, reason, **variables):
    report = cluster.run(MANY_CALLS, **LENIENT, **variables)
    (warning,) = report["warnings"]
    assert reason in warning
    assert (report["fallbacks"], report["translations"], report["remote_hits"]) == (5, 0, 0)


def with_certificate(authority, name):
    certificate, key = authority.issue(name)
    return {"SOTD_TOKEN_FILE": None, "SOTD_CERT_FILE": certificate, "SOTD_KEY_FILE": key}


def is_served(cluster, **variables):
    return cluster.sotd("status", status=None, **variables).returncode == 0


def test_each_bad_credential_is_refused_by_name(cluster):
    monitor = cluster.token("red", "monitor")
    daemon = cluster.daemon(f"--client_ca={cluster.authority.certificate}", "--log_level=debug")
    assert cluster.run(MANY_CALLS)["translations"] == 5
    wrong, strangers = cluster.scripts / "wrong", Authority(cluster.scripts, "theirs")
    wrong.write_text("not-a-token-of-ours")
    for reason, variables in [
        ("no token was sent", {"SOTD_TOKEN_FILE": None}),
        ("the token is wrong", {"SOTD_TOKEN_FILE": wrong}),
        ("SOTD_TOKEN_FILE cannot be read", {"SOTD_TOKEN_FILE": cluster.scripts / "absent"}),
        ("must hold one word", {"SOTD_TOKEN_FILE": cluster.key}),
        ("needs the role worker", {"SOTD_TOKEN_FILE": monitor}),
        ("may not use the entries or stats of blue", {"SOTD_TENANT": "blue"}),
        ("the daemon's certificate is not trusted", {"SOTD_CA_FILE": strangers.certificate}),
        ("not valid for '127.0.0.1'", {"SOTD_ADDRESS": f"127.0.0.1:{daemon.port}"}),
        (f"SOTD_CA_FILE ({wrong}) cannot be used", {"SOTD_CA_FILE": wrong}),
        ("does not trust the certificate", with_certificate(strangers, "trainer")),
        ("granted to the certificate of nobody", with_certificate(cluster.authority, "nobody")),
        ("it wants TLS", {"SOTD_PLAINTEXT": 1}),
    ]:
        assert_refused(cluster, reason, **variables)
    assert daemon.stats().denials["UNAUTHENTICATED"] >= 3
    assert "Translate from ipv4:127.0.0.1" in daemon.log()
    secrets = [path.read_text().strip() for path in (wrong, *cluster.scripts.glob("*.token"))]
    secrets += [path.read_text().splitlines()[1] for path in (cluster.key, cluster.certificate)]
    assert [secret for secret in secrets if secret in daemon.log()] == []


def test_a_certificate_names_a_tenant_as_a_token_does(cluster):
    cluster.grant("red worker cert:trainer")
    cluster.daemon(f"--client_ca={cluster.authority.certificate}")
    assert cluster.run(ONE_CALL)["translations"] == 1
    report = cluster.run(ONE_CALL, **with_certificate(cluster.authority, "trainer"))
    assert (report["translations"], report["remote_hits"]) == (0, 1)


def test_plain_tcp_needs_a_flag_on_both_sides(cluster):
    refusal = cluster.sotd("serve", "--listen", "127.0.0.1:0", status=1).stderr
    assert "needs --tls_cert, --tls_key and --access_file; or --plaintext" in refusal
    daemon = cluster.bare_daemon("--listen=127.0.0.1:0", "--plaintext")
    assert_refused(cluster, "needs SOTD_PLAINTEXT=1", SOTD_ADDRESS=daemon.address)
    plain = {"SOTD_ADDRESS": daemon.address, "SOTD_PLAINTEXT": 1, "SOTD_TOKEN_FILE": None}
    assert cluster.run(ONE_CALL, **plain)["translations"] == 1
    assert "needs the role admin" in cluster.sotd("stop", status=1, **plain).stderr
    taken = ("serve", f"--listen=127.0.0.1:{daemon.port}", "--plaintext")
    assert "--listen: cannot listen" in cluster.sotd(*taken, status=1).stderr


def test_tenants_share_no_entry_and_no_stats(cluster):
    blue = {"SOTD_TOKEN_FILE": cluster.token("blue", "admin")}
    operator = {"SOTD_TOKEN_FILE": cluster.token("*", "admin")}
    cluster.daemon()

    def stats(**variables):
        return json.loads(cluster.sotd("stats", "--json", **variables).stdout)

    assert cluster.run(MANY_CALLS)["translations"] == 5
    unseen = stats(**blue)
    assert (unseen["tenant"], unseen["translations"], unseen["workers"]) == ("blue", 0, 0)
    assert unseen["caches"]["frame"]["entries"] == 0
    assert "red" not in unseen["tenants"]
    assert cluster.sotd("cache", "list", **blue).stdout == ""
    refusal = cluster.sotd("cache", "list", status=1, SOTD_TENANT="red", **blue).stderr
    assert "is for tenant blue, and may not use the entries or stats of red" in refusal
    assert cluster.run(MANY_CALLS, **blue)["translations"] == 5

    cluster.sotd("cache", "clear", **blue)
    assert cluster.run(MANY_CALLS)["translations"] == 0
    assert "no tenant rde" in cluster.sotd("stats", status=1, **operator, SOTD_TENANT="rde").stderr
    assert stats(**operator)["tenants"] == ["blue", "default", "red"]
    assert stats(**operator, SOTD_TENANT="red")["caches"]["frame"]["hits"] == 5

    archive = cluster.scripts / "red.sotd"
    cluster.sotd("cache", "export", archive, **operator, SOTD_TENANT="red")
    cluster.sotd("cache", "import", archive, **blue)
    assert cluster.run(MANY_CALLS, **blue)["translations"] == 0


def test_administration_is_for_administrators_and_is_logged(cluster):
    admin = {"SOTD_TOKEN_FILE": cluster.token("red", "admin")}
    operator = {"SOTD_TOKEN_FILE": cluster.token("*", "admin")}
    daemon = cluster.daemon("--log_level=warning")
    cluster.run(ONE_CALL)
    archive = cluster.scripts / "red.sotd"
    cluster.sotd("cache", "export", archive, **admin)
    exported = archive.read_bytes()
    own = [("cache", "clear"), ("cache", "import", archive), ("cache", "export", archive)]
    for command in [*own, ("stop",)]:
        assert "needs the role admin" in cluster.sotd(*command, status=1).stderr
    assert archive.read_bytes() == exported
    assert "concerns all tenants" in cluster.sotd("stop", status=1, **admin).stderr
    for command in own:
        cluster.sotd(*command, **admin)
    cluster.sotd("stop", **operator)
    assert daemon.process.wait() == 0
    for method in ("ClearCache", "ImportCache", "Stop"):
        assert f"{method} is called by the token with sha256:" in daemon.log()
        assert f"{method} from ipv4:127.0.0.1" in daemon.log()


def test_tokens_and_certificates_reload(cluster):
    daemon = cluster.daemon()
    script = """
        check("x + 1", 1)
        pause()
        check("x + 2", 1)
        report()
    """
    own = shutil.copy(cluster.variables["SOTD_TOKEN_FILE"], cluster.scripts / "own")
    trusted = shutil.copy(cluster.authority.certificate, cluster.scripts / "trusted")
    worker = cluster.worker(script, SOTD_TOKEN_FILE=own, SOTD_CA_FILE=trusted)
    worker.paused()

    cluster.grant("a-token-pasted-by-mistake")
    assert "access:2: a line is" in eventually(lambda: daemon.stats().access_problem)
    assert is_served(cluster)

    replace(cluster.access, "")
    shutil.copy(cluster.token("red", "worker"), own)
    eventually(lambda: "revoked" in cluster.sotd("status", status=None).stderr)
    assert "pasted" not in daemon.log()

    successor = Authority(cluster.scripts, "next")
    certificate, key = successor.issue("localhost")
    certificate.replace(cluster.certificate)
    eventually(lambda: not is_served(cluster, SOTD_TOKEN_FILE=own))  # It has half of a pair.
    key.replace(cluster.key)
    shutil.copy(successor.certificate, trusted)
    eventually(lambda: is_served(cluster, SOTD_TOKEN_FILE=own, SOTD_CA_FILE=trusted))
    assert worker.report()["translations"] == 2
    assert daemon.process.poll() is None


def test_threads_and_children_do_not_share_a_connection(cluster):
    cluster.daemon()
    script = """
        from concurrent.futures import ThreadPoolExecutor

        def work(name):
            for n in range(5):
                check(f"x, {name!r}, {n}", 1)

        work("before")
        children = [fork(lambda: work(f"child {n}")) for n in range(2)]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, "abc"))
        join(*children)
        report()
    """
    assert cluster.run(script)["translations"] == 20
    assert json.loads(cluster.sotd("stats", "--json").stdout)["workers"] == 3

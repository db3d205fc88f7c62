"""Where flags come from, and the files of deploy/."""

import shutil
import subprocess

import pytest

from sotd._daemon import local
from tests.local_daemon.harness import ONE_CALL
from tests.remote_daemon.servers import Authority, Redis
from tests.support import needs
from tests.support.pythons import ROOT


def test_the_command_line_overrides_the_environment_and_that_the_file(cluster):
    config = cluster.scripts / "sotd.conf"
    lines = ["\ufeff# As Notepad saves it.", "listen = 127.0.0.1:0", "", "--plaintext=true"]
    lines += ["log-format = json  # A comment.", 'compiler = "from#file"']
    config.write_bytes("\r\n".join(lines).encode())
    for expected, flags, variables in [
        ("from#file", [], {}),
        ("from-variable", [], {"SOTD_COMPILER": "from-variable"}),
        ("from-flag", ["--compiler", "from-flag"], {"SOTD_COMPILER": "from-variable"}),
    ]:
        daemon = cluster.bare_daemon(*flags, SOTD_CONFIG=config, **variables)
        assert f"looked for {expected})" in daemon.stats().compiler_problem
        assert daemon.log().startswith('{"time"')


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\nmemory_mb = much", "conf:2: Illegal value 'much' specified for flag 'memory_mb'"),
        ("memory = 1", "conf:1: there is no setting memory"),
        ("memory_mb: 1", "conf:1: a line is NAME = VALUE"),
        ("disk_mb = 1\ndisk-mb = 2", "conf:2: disk_mb is set twice"),
        ("disk_mb = 0", "--disk_mb must be positive"),
        ("compile_limit = -1s", "--compile_limit must not be negative"),
        ("log_format = xml", "--log_format must be"),
        ("listen = 7683", "--listen must be"),
        ("metrics = 127.0.0.1:99999", "--metrics must be"),
        ("remote_cache = http://:hunter2@127.0.0.1", "--remote_cache: it must be redis[s]://"),
        ("remote_cache = redis://hunter2@127.0.0.1", "--remote_cache: it must be redis[s]://"),
        ("remote_cache = http://:hunter2@127.0.0.1", "--remote_cache: it must be redis[s]://"),
        ("remote_cache = redis://:hunter2@127.0.0.1", "needs a --remote_key_file"),
        ("detach = true\naccess_file = {}/absent", "--access_file: cannot read"),
    ],
)
def test_a_bad_value_stops_the_daemon_by_name(fresh_home, text, complaint):
    config = fresh_home.scripts / "sotd.conf"
    config.write_text(text.format(fresh_home.scripts))
    message = fresh_home.finish(fresh_home.start(local.SERVER, "--config", config), 1).stderr
    assert complaint in message
    assert "hunter2" not in message


def test_bad_credentials_stop_the_daemon_by_name(cluster):
    good = ["--listen=127.0.0.1:0", f"--access_file={cluster.access}"]
    good += [f"--tls_cert={cluster.certificate}", f"--tls_key={cluster.key}"]
    _, other_key = Authority(cluster.scripts, "theirs").issue("localhost")

    def complaint(*flags):
        return cluster.finish(cluster.start(local.SERVER, *good, *flags), 1).stderr

    assert "--tls_key is not the key of --tls_cert" in complaint(f"--tls_key={other_key}")
    assert f"--tls_cert: {cluster.key} holds no cert" in complaint(f"--tls_cert={cluster.key}")
    assert "--client_ca: cannot read" in complaint(f"--client_ca={cluster.scripts}")
    assert "--plaintext excludes" in complaint("--plaintext")
    first = cluster.access.read_text()
    for line, reason in [
        ("red worker hunter2", "the credential must be"),
        ("red boss cert:a", "the role must be"),
        ("red/blue worker cert:a", "a tenant's name must be"),
        (first.replace("red", "blue"), "an earlier line has the same credential"),
    ]:
        cluster.access.write_text(first + line)
        assert f"access:2: {reason}" in (message := complaint())
        assert "hunter2" not in message


def test_the_deployed_configuration_serves_a_worker(cluster):
    ignore = shutil.ignore_patterns("credentials")
    deploy = shutil.copytree(ROOT / "deploy", cluster.scripts / "deploy", ignore=ignore)
    subprocess.run([deploy / "make-credentials"], check=True, capture_output=True)
    check = [
        needs.program("promtool", package="prometheus"),
        "check",
        "config",
        deploy / "prometheus/prometheus.yml",
    ]
    subprocess.run(check, check=True, capture_output=True)
    credentials, config = deploy / "credentials", deploy / "sotd.conf"
    config.write_text(config.read_text().replace("/etc/sotd/credentials", f"{credentials}/daemon"))
    redis = Redis(cluster, (credentials / "daemon/remote.password").read_text().strip())
    on_loopback = ("--listen=127.0.0.1:0", "--metrics=127.0.0.1:0", "--remote_timeout=1m")
    daemon = cluster.bare_daemon(
        *on_loopback, SOTD_CONFIG=config, SOTD_REMOTE_CACHE=f"redis://127.0.0.1:{redis.port}"
    )
    report = cluster.run(
        ONE_CALL,
        SOTD_ADDRESS=daemon.address,
        SOTD_CA_FILE=credentials / "worker/ca.crt",
        SOTD_TOKEN_FILE=credentials / "worker/token",
    )
    assert report["translations"] == 1
    assert redis.keys("entry")

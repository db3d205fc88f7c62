"""Real daemons, Redis and Prometheus on loopback, and credentials for them."""

import contextlib
import io
import json
import os
import socket
import subprocess
import urllib.parse
import urllib.request

from sotd import cli
from sotd._daemon import local
from tests.local_daemon.harness import Harness, eventually
from tests.support import needs

PASSWORD = "p@ss/hunter2 of Redis"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def replace(path, text):
    """In one step, as a daemon may be reading it."""
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


class Authority:
    def __init__(self, folder, name, signer=()):
        self._folder, self._name = folder, name
        self.certificate, self._key = self._make(name, "keyUsage=keyCertSign", *signer)

    def subordinate(self, name):
        return Authority(self._folder, name, ("-CA", self.certificate, "-CAkey", self._key))

    def issue(self, name):
        """The paths of a certificate for that DNS name, and of its key."""
        signer = ("-CA", self.certificate, "-CAkey", self._key)
        extensions = (f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE")
        return self._make(name, *extensions, *signer)

    def _make(self, name, *options):
        certificate, key = (self._folder / f"{self._name}-{name}.{end}" for end in ("crt", "key"))
        openssl = needs.program("openssl", package="openssl")
        command = [openssl, "req", "-x509", "-nodes", "-newkey", "ec", "-subj", f"/CN={name}"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-out", certificate, "-keyout", key]
        subprocess.run([*command, "-addext", *options], check=True, capture_output=True)
        return certificate, key


class Daemon(Harness):
    """One on TCP. `stats` and `sotd` go through its Unix socket."""

    def launch(self, *flags, **variables):
        # Nobody would read a pipe.
        quiet = ("sh", "-c", f'exec "$@" 2>>"{self.path}.stderr"', "sh")
        self.process = self.start(*quiet, local.SERVER, *flags, **variables)
        eventually(lambda: self.socket() or self.process.poll() is not None)
        assert self.socket(), self.path.with_suffix(".stderr").read_text()
        self.port = int(self.stats().tcp_address.rpartition(":")[2])
        self.address = f"localhost:{self.port}"
        return self


class Redis:
    def __init__(self, home, password=PASSWORD, options=()):
        self._options = options
        self._home, self._password, self.port = home, password, free_port()
        # Debian's redis-server is a link to redis-check-rdb, which looks at its name.
        self._program = home.scripts / "redis-server"
        names = "valkey-server", "redis-server", "redis-check-rdb"
        self._program.symlink_to(needs.program(*names, package="redis-tools"))
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self._password]
        options += ["--save", "", "--dir", self._home.scripts, "--logfile", "redis.log"]
        self.process = self._home.start(self._program, *options, *self._options)
        eventually(lambda: self.run("PING") == "PONG")

    def run(self, *command):
        program = needs.program("redis-cli", "valkey-cli", package="redis-tools")
        client = [program, "-h", "127.0.0.1", "-p", str(self.port)]
        environment = os.environ | {"REDISCLI_AUTH": self._password}
        done = subprocess.run([*client, *map(str, command)], env=environment, capture_output=True)
        return done.stdout.decode("latin-1").strip()

    def keys(self, kind):
        return self.run("KEYS", f"sotd:*:{kind}:*").split()


class Prometheus:
    def __init__(self, home, config):
        self._url = f"127.0.0.1:{free_port()}"
        flags = [f"--config.file={config}", f"--web.listen-address={self._url}"]
        flags += [f"--storage.tsdb.path={home.scripts}/tsdb", "--log.level=error"]
        home.start(needs.program("prometheus", package="prometheus"), *flags)

    def query(self, expression):
        """The value of each series."""
        url = f"http://{self._url}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with contextlib.suppress(OSError):
            return [float(each["value"][1]) for each in json.loads(fetch(url))["data"]["result"]]
        return []


def fetch(url, **headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, headers=headers), timeout=120) as response:
        return response.read().decode()


class Cluster(Harness):
    """Its workers trust its daemons, and have a token of tenant `red`."""

    def __init__(self, home):
        super().__init__(home)
        self._daemon_homes = []
        self.authority = Authority(self.scripts, "ours")
        self.certificate, self.key = self.authority.issue("localhost")
        self.access = self.scripts / "access"
        self.access.touch()
        self.variables["SOTD_CA_FILE"] = self.authority.certificate
        self.variables["SOTD_TOKEN_FILE"] = self.token("red", "worker")

    def grant(self, line):
        replace(self.access, f"{self.access.read_text()}{line.strip()}\n")

    def token(self, tenant, role):
        """The file of a new one."""
        path = self.scripts / f"{len(list(self.scripts.glob('*.token')))}.token"
        with contextlib.redirect_stdout(io.StringIO()) as line:
            assert cli.main(["token", tenant, role, str(path)]) == 0
        self.grant(line.getvalue())
        return path

    def bare_daemon(self, *flags, **variables):
        home = type(self._home)(self.scripts / f"daemon-{len(self._daemon_homes)}", self.scripts)
        self._daemon_homes.append(home)
        return Daemon(home).launch(*flags, **variables)

    def daemon(self, *flags):
        """One that serves TLS. The workers use it after those that were started before."""
        tls = (f"--tls_cert={self.certificate}", f"--tls_key={self.key}")
        listen = ("--listen=127.0.0.1:0", f"--access_file={self.access}")
        daemon = self.bare_daemon(*listen, *tls, *flags)
        earlier = self.variables.get("SOTD_ADDRESS", "")
        self.variables["SOTD_ADDRESS"] = f"{earlier},{daemon.address}".lstrip(",")
        return daemon

    def replicas(self, *flags):
        """Redis, and two daemons that share it. `sharing` then has the flags for another."""
        redis = Redis(self)
        secret = self.scripts / "remote.key"
        secret.write_text(os.urandom(32).hex())
        url = f"redis://:{urllib.parse.quote(PASSWORD, safe='')}@127.0.0.1:{redis.port}/0"
        self.sharing = ("--remote-cache", url, "--remote-key-file", secret, "--remote-timeout=1m")
        return redis, *(self.daemon(*self.sharing, *flags) for _ in range(2))

    def close(self):
        for home in self._daemon_homes:
            home.kill_processes()

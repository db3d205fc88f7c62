"""sotd serve, status and stop."""

import argparse
import os

from sotd import _settings
from sotd._daemon import control, dial, local
from sotd.cli.common import Commands, add_command

_PLACING_VARIABLES = ("SOTD_LISTEN", "SOTD_CONFIG")


def register(commands: Commands) -> None:
    serve = add_command(commands, "serve", _serve, "become the daemon, in the foreground")
    serve.add_argument("--listen", metavar="ADDRESS", help="unix:PATH or HOST:PORT")
    serve.add_argument("--home", help="instead of SOTD_HOME")
    serve.add_argument("--config", metavar="FILE", help="a file of flags")
    serve.epilog = "Other flags go to sotd-server; --helpshort lists them."
    add_command(commands, "status", _status, "say whether the daemon is up, and with what")
    add_command(commands, "stop", _stop, "drain and stop the daemon")


def _serve(options: argparse.Namespace) -> int:
    if options.listen or options.config or any(map(_settings.text_of, _PLACING_VARIABLES)):
        given = {name: getattr(options, name) for name in ("listen", "home", "config")}
        command = [str(local.SERVER), *(f"--{n}={value}" for n, value in given.items() if value)]
    else:
        home = _settings.home(options.home)
        command = local.command(home, local.choose_socket(home))
    os.execv(local.SERVER, [*command, *options.flags])


def _status(_: argparse.Namespace) -> int:
    place, stats = control.first_answer()
    compiler = stats.compiler or f"none, so graphs run on replay: {stats.compiler_problem}"
    store = f"in memory only: {stats.store_problem}" if stats.store_problem else stats.store
    print(f"running   process {stats.pid}, up {stats.uptime_seconds} s")
    print(f"version   {stats.version}, build {stats.build[:16]}")
    print(f"address   {dial.name_of(place)}")
    print(f"store     {store}")
    print(f"compiler  {compiler}")
    if stats.tcp_address:
        print(f"tcp       {stats.tcp_address}")
    if stats.metrics_address:
        print(f"metrics   http://{stats.metrics_address}/metrics")
    if (remote := stats.remote).address:
        print(f"remote    {remote.address}{remote.problem and f', left out: {remote.problem}'}")
    if stats.access_problem:
        print(f"access    the last good file is in force: {stats.access_problem}")
    return 0


def _stop(_: argparse.Namespace) -> int:
    if _settings.addresses():
        running = control.running()
    else:
        running = [*filter(local.is_listening, local.all_sockets(_settings.home()))]
    for place in running:
        print(f"stopped process {control.stop(place)}")
    if not running:
        print(control.absent())
    return 0

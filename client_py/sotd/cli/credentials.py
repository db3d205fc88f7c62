"""sotd token."""

import argparse
import hashlib
import os
import secrets

from sotd import _settings
from sotd.cli.common import Commands, add_command


def register(commands: Commands) -> None:
    summary = "write a new token to a file, and print its line for the daemon's --access_file"
    token = add_command(commands, "token", _token, summary)
    token.add_argument("tenant", help="a name, or * for all tenants")
    token.add_argument("role", choices=("monitor", "worker", "admin"))
    token.add_argument("file", help="must not exist yet")


def _token(options: argparse.Namespace) -> int:
    if options.tenant != "*":
        _settings.check_tenant(options.tenant, "the tenant")
    token = secrets.token_urlsafe(32)
    with open(options.file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        print(token, file=file)
    print(f"{options.tenant} {options.role} sha256:{hashlib.sha256(token.encode()).hexdigest()}")
    return 0

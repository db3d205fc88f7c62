"""Runs train.py in two successive workers that share a new daemon. Arguments go to train.py."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

TRAIN = Path(__file__).with_name("train.py")


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="sotd-demo-") as home:
        environment = {**os.environ, "SOTD_HOME": home, "SOTD_STRICT": "1"}
        environment.pop("SOTD_ADDRESS", None)
        try:
            for title in "Worker 1 starts the daemon", "Worker 2 finds it running":
                print(title, flush=True)
                worker = subprocess.run([sys.executable, TRAIN, *sys.argv[1:]], env=environment)
                if worker.returncode:
                    return worker.returncode
        finally:
            stop = [sys.executable, "-m", "sotd", "stop"]
            subprocess.run(stop, env=environment, capture_output=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())

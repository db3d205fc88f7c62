"""The libraries' trainers reach eager's losses, with their optimizers compiled."""

from pathlib import Path

from tests.support import trainers
from tests.zoo_extras.homes import empty_daemon

if __name__ == "__main__":
    with empty_daemon():
        for script in sorted(Path(__file__).with_name("trainers").glob("*.py")):
            trainers.check(script)
            print(f"{script.stem}: trains as it does eagerly", flush=True)

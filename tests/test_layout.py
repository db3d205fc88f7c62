"""README.md and quick.txt name what is there."""

import re
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
QUICK = re.findall(r"^tests/(.*)", (TESTS / "quick.txt").read_text(), re.MULTILINE)


def test_the_map_lists_every_folder_once():
    listed = re.findall(r"^\| `(\w+)/` \|", (TESTS / "README.md").read_text(), re.MULTILINE)
    # A folder that git has removed lives on as its __pycache__.
    files = (path for path in TESTS.glob("*/**/*") if path.is_file() and path.suffix != ".pyc")
    assert sorted(listed) == sorted({path.relative_to(TESTS).parts[0] for path in files})


@pytest.mark.parametrize("member", QUICK)
def test_a_member_of_the_quick_tier_exists(member):
    path, _, test = member.partition("::")
    assert (TESTS / path).exists()
    assert not test or f"\ndef {test.partition('[')[0]}(" in (TESTS / path).read_text()

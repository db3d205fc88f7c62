"""As a script, checks that looking ahead in a loop moves no iterator and leaks no reference."""

import collections
import sys

from sotd import _native


def check(make):
    keys = [object() for _ in range(4)]
    table = {key: object() for key in keys}
    ordered = collections.OrderedDict(table)
    containers = keys, tuple(keys), table, ordered
    watched = [*containers, *keys, *table.values()]
    expected = list(make(*containers))
    loop = _native.Loop(iter(make(*containers)))
    for taken in range(len(expected) + 1):
        counts = list(map(sys.getrefcount, watched))
        for count in 0, 1, 9:
            assert list(_native.upcoming(loop, count)) == expected[taken : taken + count]
        assert list(map(sys.getrefcount, watched)) == counts
        _native.advance_loop(loop, 1)
    assert _native.upcoming(loop, 1) == ()


if __name__ == "__main__":
    check(lambda *_: range(1, 9, 2))
    check(lambda items, *_: reversed(items))
    for index in range(4):
        check(lambda *containers, index=index: containers[index])
    for index in 2, 3:
        check(lambda *containers, index=index: containers[index].values())
        check(lambda *containers, index=index: containers[index].items())

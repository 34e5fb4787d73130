"""A `bytearray` is a list of ints from 0 to 255."""

from kit import assert_agree

from offload import section


def test_agrees_with_python():
    def edit(given, n):
        flags = bytearray([1]) * n
        flags[::2] = bytearray(len(flags[::2]))
        given += b"ab"
        given[0] = n
        return flags, sum(flags), 98 in given, given == b"\3b", given[1:] < flags, given.pop(), given + flags

    calls = (bytearray(), 3), (bytearray(b"xyz"), 0), (bytearray(), 300)
    assert_agree(section(edit).on("cpu"), edit, *calls[:2])
    assert_agree(section(edit).on("cpu"), edit, calls[2], errors=(ValueError,))

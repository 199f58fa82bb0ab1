"""The two failures that users see as one plain message."""


class InputError(Exception):
    """Bad input, or a missing tool. The message names the cause; the command line exits 2."""


class CheckError(Exception):
    """A bench, tool run or other check failed. The command line exits 1."""

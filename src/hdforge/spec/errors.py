"""The two failures that users see as one plain message."""


class InputError(Exception):
    """Bad input, or a missing tool. The message names the cause; the command line exits 2."""

    @classmethod
    def from_os_error(cls, error: OSError) -> "InputError":
        return cls(f"{error.filename}: {error.strerror}" if error.filename else str(error))


class CheckError(Exception):
    """A bench, tool run or other check failed. The command line exits 1."""

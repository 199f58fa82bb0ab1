"""Why a network is refused. The importer adds the file and the node to each message."""

MAX_NODES = 100_000
MAX_BATCH = 1 << 16
# Of one sample of one tensor.
MAX_ELEMENTS = 1 << 24
# Of one constant, and of all layers' weights together.
MAX_WEIGHTS = 1 << 29


class RefusedError(Exception):
    """The NNPE cannot run this."""


class MisfitError(RefusedError):
    """Not valid ONNX, at least with the batch size that was tried."""


class LayoutError(RefusedError):
    """A layer's input is not laid out as it needs; another layout of the network's input may do."""


class BatchError(RefusedError):
    """The axis that was taken for the batch is not used as one."""

    def __init__(self, message: str = "it mixes or drops the samples of a batch") -> None:
        super().__init__(message)


class BatchAxisError(BatchError):
    """A layer takes another axis for the batch."""


def accept(condition: object, message: str) -> None:
    if not condition:
        raise RefusedError(message)


def laid_out(condition: object, message: str) -> None:
    if not condition:
        raise LayoutError(message)


def fit(condition: object, message: str) -> None:
    if not condition:
        raise MisfitError(message)


def limit(count: int, most: int, what: str) -> None:
    accept(count <= most, f"{count:,} {what} is past the limit of {most:,}")


def one_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]

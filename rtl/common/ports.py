"""Port signatures, each from the point of view of the side that starts a transfer."""

from collections.abc import Mapping

from amaranth.hdl import ShapeLike, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.spec.registers import WORD_BITS, WORD_BYTES


def flow(shape: ShapeLike, count: int | None = None) -> wiring.Signature:
    """A stream that cannot stall: `payload` means something in the cycles in which `valid` is high.

    With `count`, the payload is that many separate signals. One wide signal would pass Amaranth's
    size limit, and would make an event-driven simulator wake every reader for every change.
    """
    payload = Out(shape) if count is None else Out(shape).array(count)
    return wiring.Signature({"valid": Out(1), "payload": payload})


def axi_stream(data_bytes: int, *, keep: bool = False, user_bits: int = 0) -> wiring.Signature:
    members = {"tvalid": Out(1), "tready": In(1), "tdata": Out(8 * data_bytes), "tlast": Out(1)}
    if keep:
        members["tkeep"] = Out(data_bytes)
    if user_bits:
        members["tuser"] = Out(user_bits)
    return wiring.Signature(members)


def axi_lite(address_bits: int) -> wiring.Signature:
    requests = {
        "aw": {"addr": address_bits},
        "w": {"data": WORD_BITS, "strb": WORD_BYTES},
        "ar": {"addr": address_bits},
    }
    responses = {"b": {"resp": 2}, "r": {"data": WORD_BITS, "resp": 2}}
    return _channels(requests, responses)


def _channels(
    requests: Mapping[str, Mapping[str, int]], responses: Mapping[str, Mapping[str, int]]
) -> wiring.Signature:
    members: dict[str, wiring.Member] = {}
    for channels, forward, back in ((requests, Out, In), (responses, In, Out)):
        for channel, fields in channels.items():
            members |= {f"{channel}valid": forward(1), f"{channel}ready": back(1)}
            members |= {f"{channel}{name}": forward(bits) for name, bits in fields.items()}
    return wiring.Signature(members)


def word_bus(address_bits: int) -> wiring.Signature:
    """One access at a time to whole words; `address` counts words.

    `start` is high for one cycle, and the request holds until `done` is high for one cycle, in
    which `read_data` and `error` count.
    """
    return wiring.Signature(
        {
            "start": Out(1),
            "write": Out(1),
            "address": Out(address_bits),
            "write_data": Out(WORD_BITS),
            "done": In(1),
            "read_data": In(WORD_BITS),
            "error": In(1),
        }
    )


def ends_after(keep: Value, count: int) -> Value:
    """Whether a last beat, whose TKEEP is packed from byte 0, holds exactly `count` bytes."""
    return keep[count - 1 :][:2] == 1


def axi(*, address_bits: int, data_bits: int) -> wiring.Signature:
    request = {"id": 1, "addr": address_bits, "len": 8, "size": 3, "burst": 2}
    request |= {"lock": 1, "cache": 4, "prot": 3}
    write_data = {"data": data_bits, "strb": data_bits // 8, "last": 1}
    read_data = {"id": 1, "data": data_bits, "resp": 2, "last": 1}
    return _channels(
        {"aw": request, "w": write_data, "ar": request}, {"b": {"id": 1, "resp": 2}, "r": read_data}
    )


def plain_ports(
    *, inputs: Mapping[str, ShapeLike], outputs: Mapping[str, ShapeLike]
) -> dict[str, wiring.Member]:
    """Plain ports of a component, by name and shape."""
    return {n: In(shape) for n, shape in inputs.items()} | {
        n: Out(shape) for n, shape in outputs.items()
    }

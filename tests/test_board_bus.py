import pytest

from hdforge import InputError
from hdforge.driver.board import BoardBus


def test_registers_and_memory_land_at_their_offsets(tmp_path):
    registers, memory = tmp_path / "uio", tmp_path / "buffer"
    registers.write_bytes(bytes(4096))
    memory.write_bytes(bytes(4096))
    sizes = {"register_bytes": 4096, "memory_bytes": 4096}
    with BoardBus(registers=registers, memory=memory, physical=0x8000_0000, **sizes) as bus:
        bus.write(8, [0x11223344, 5])
        assert bus.read(8, 2).tolist() == [0x11223344, 5]
        assert [bus.allocate(1), bus.allocate(70)] == [0x8000_0000, 0x8000_0040]
        bus.write_memory(0x8000_0040, b"abc")
        assert bus.read_memory(0x8000_0041, 2) == b"bc"
        with pytest.raises(InputError, match="needs at least 4,288 bytes"):
            bus.allocate(4096)
    assert registers.read_bytes()[8:12] == bytes.fromhex("44332211")
    assert memory.read_bytes()[64:67] == b"abc"

"""Depth and area of netlists written by hand, for what Yosys cannot be made to produce."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdforge.spec.errors import CheckError
from hdforge.synth.depth import deepest_paths
from hdforge.synth.netlist import area, split_parts


def cell(kind, inputs, outputs, **parameters):
    return {
        "type": kind,
        "hide_name": 0,
        "parameters": parameters,
        "connections": inputs | outputs,
        "port_directions": dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output"),
    }


def chain(length):
    """Net n is n levels deep."""
    return [cell("INV", {"I": [net]}, {"O": [net + 1]}) for net in range(length)]


def levels_at(net, cells, target="xcup"):
    top = {
        "attributes": {},
        "ports": {"o": {"direction": "output", "bits": [net]}},
        "cells": {str(number): each for number, each in enumerate(cells)},
    }
    blocks = split_parts({"modules": {"top": top}}, top="top")
    return deepest_paths(blocks, target=target)["top"].levels


def test_a_very_long_path():
    assert levels_at(20_000, chain(20_000)) == 20_000


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 99), st.integers(0, 99)), max_size=40))
def test_random_luts_and_multiplexers(gates):
    depths, cells = [0], []
    for is_lut, *picks in gates:
        a, b = (pick % len(depths) for pick in picks)
        cells.append(
            cell("LUT2" if is_lut else "MUXF7", {"I0": [a], "I1": [b]}, {"O": [len(depths)]})
        )
        depths.append(max(depths[a], depths[b]) + is_lut)
    assert levels_at(len(gates), cells[::-1]) == depths[-1]


def test_a_carry_runs_only_upwards():
    inputs = {"CI": ["0"], "S": [1, 0, 3, 0], "DI": [2, 0, 0, 4]}
    cells = [*chain(4), cell("CARRY4", inputs, {"O": [10, 11, 12, 13], "CO": [14, 15, 16, 17]})]
    assert [levels_at(net, cells) for net in range(10, 18)] == [1, 2, 3, 3, 2, 2, 3, 4]


def test_a_lut_ram_is_read_through_its_own_address_only():
    ram = cell("RAM64M", {"ADDRA": [1], "ADDRB": [2], "DIA": [2]}, {"DOA": [10], "DOB": [11]})
    assert [levels_at(net, [*chain(2), ram]) for net in (10, 11)] == [2, 3]


@pytest.mark.parametrize(("register", "levels"), [(None, 3), ("AREG", 2), ("MREG", 2), ("PREG", 2)])
def test_a_dsp_register_cuts_the_path(register, levels):
    registers = {name: str(int(name == register)) for name in ("AREG", "MREG", "PREG")}
    dsp = cell("DSP48E2", {"A": [2]}, {"P": [10]}, **registers)
    assert levels_at(11, [*chain(2), dsp, cell("INV", {"I": [10]}, {"O": [11]})]) == levels


def test_a_loop_is_refused():
    with pytest.raises(CheckError, match="combinational loop"):
        levels_at(1, [*chain(2), cell("INV", {"I": [2]}, {"O": [0]})])


def test_memory_primitives_count_at_their_size():
    cells = {"RAM256X1S": 1, "RAM128X1D": 10, "RAMB18E2": 3, "RAMB36E2": 1, "URAM288": 2}
    assert area(cells, target="xcup") == {"luts": 44, "ffs": 0, "dsps": 0, "brams": 2.5, "urams": 2}

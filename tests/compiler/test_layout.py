"""The golden NNPE on the laid-out program, against the layer-by-layer reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from networks import Builder, random_engine, random_network

from hdforge import CheckError, InputError
from hdforge.compiler.layout import lay_out
from hdforge.compiler.reference import run_reference
from hdforge.golden.nnpe import ProgramRunner
from hdforge.golden.nnpe.engine import Nnpe
from hdforge.spec.geometry import Window
from hdforge.spec.network import Weights
from hdforge.spec.nnpe_engine import preset
from hdforge.spec.nnpe_isa import ENCODINGS, INSTRUCTION_BYTES, Instruction, Opcode
from hdforge.spec.nnpe_numbers import weight_magnitudes

seeds = st.integers(0, 10**6)


def check(network, inputs, engine):
    program = lay_out(network, engine)
    run = ProgramRunner(program)
    expected = run_reference(network, inputs)[network.output.tensor]
    assert np.array_equal(run(inputs), expected)
    return program


def count(program, opcode):
    return sum(instruction.opcode == opcode for instruction in program.instructions)


@settings(max_examples=150)
@given(seeds, seeds)
def test_random_networks_on_random_engines(network_seed, engine_seed):
    check(*random_network(network_seed), random_engine(engine_seed))


@settings(max_examples=60)
@given(seeds, seeds)
def test_tiling_through_memory(network_seed, engine_seed):
    try:
        program = check(
            *random_network(network_seed, side=16), random_engine(engine_seed, buffer_bytes=1024)
        )
    except InputError as error:
        assume("does not fit a buffer" not in str(error))
        raise
    assume(count(program, Opcode.STORE) > 1)


@pytest.mark.parametrize("name", ["hydrate", "lstm", "small"])
@given(seeds)
@settings(max_examples=15)
def test_the_presets(name, seed):
    check(*random_network(seed), preset(name))


def test_a_global_pool_is_cut_between_channels_and_a_huge_one_does_not_saturate():
    builder = Builder((70, 70, 9))
    builder.pool("sum", Window(kernel=(70, 70)), (1, 1))
    check(builder.network(), builder.inputs(1), preset("small").changed({"buffer_bytes": 20480}))


def test_a_window_that_fits_no_buffer_is_refused():
    builder = Builder((8, 8, 40))
    builder.conv(2, Window(kernel=(8, 8)), (1, 1))
    with pytest.raises(InputError, match="layer layer 0: the input of one result does not fit"):
        lay_out(builder.network(), random_engine(0, buffer_bytes=1024))


def test_sums_that_could_overflow_are_refused():
    builder = Builder((1, 1, 140_000))
    builder.conv(1, Window(), (1, 1))
    network = builder.network()
    worst = network.layers[0].model_copy(
        update={"weights": Weights.pack(np.full((1, 1, 1, 140_000), 64))}
    )
    with pytest.raises(InputError, match="could overflow the 32-bit accumulators"):
        lay_out(network.model_copy(update={"layers": (worst,)}), preset("hydrate"))


def test_the_golden_engine_runs_the_bytes_and_not_the_graph():
    builder = Builder((3, 3, 4))
    builder.conv(4, Window(), (3, 3), bits=4, table=False)
    engine, codes = preset("small"), builder.inputs(1)
    program = lay_out(builder.network(), engine)
    (conv,) = [op for op in program.instructions if op.opcode == Opcode.CONV]
    image = bytearray(program.image)
    image[conv.external + (conv.beats - 1) * engine.bus_bytes - 8] ^= 0x0F
    altered = ProgramRunner(replace(program, image=bytes(image)))
    assert not np.array_equal(altered(codes), ProgramRunner(program)(codes))

    with pytest.raises(CheckError, match="another shape of engine"):
        Nnpe(preset("lstm"), program.image)
    with pytest.raises(CheckError, match="illegal instruction"):
        Nnpe(engine, program.image[:INSTRUCTION_BYTES] + bytes(INSTRUCTION_BYTES))


@given(st.binary(min_size=INSTRUCTION_BYTES, max_size=INSTRUCTION_BYTES))
def test_instructions_survive_encoding(encoded):
    assert sum(code.bits for code in ENCODINGS.values()) <= 8 * INSTRUCTION_BYTES
    instruction = Instruction.decode(encoded)
    assert Instruction.decode(instruction.encode()) == instruction


@given(st.sampled_from([2, 3, 4]), st.integers(1, 30), seeds)
def test_weights_pack_into_their_least_width(bits, inputs, seed):
    magnitudes = weight_magnitudes(bits)
    values = np.random.default_rng(seed).choice(
        [*magnitudes, *-np.array(magnitudes)], (2, 1, 1, inputs)
    )
    values[0, 0, 0, 0] = -magnitudes[-1]
    packed = Weights.pack(values)
    assert (packed.bits, packed.values().tolist()) == (bits, values.tolist())

import numpy as np
import pytest
from float_graphs import (
    RELU,
    GraphBuilder,
    branching_network,
    depthwise_network,
    recurrent_network,
    residual_network,
)
from hypothesis import given
from hypothesis import strategies as st

from hdforge.compiler.float_run import run_float
from hdforge.compiler.quantise import filters, quantise, samples
from hdforge.compiler.reference import run_reference, to_codes, to_floats
from hdforge.spec.errors import InputError
from hdforge.spec.geometry import Margins
from hdforge.spec.network import Concat, Pool, Tensor
from hdforge.spec.nnpe_numbers import weight_magnitudes
from hdforge.spec.quantisation import Quantisation


def run(network, inputs):
    made = run_reference(network, to_codes(network, inputs))
    return to_floats(network, made[network.output.tensor])


def error_on(inputs, net, network):
    exact = run_float(net.graph(), inputs)
    return np.linalg.norm(run(network, inputs) - exact) / np.linalg.norm(exact)


def quantised(net, count=100, **settings):
    return quantise(net.graph(), net.samples(count), Quantisation(**settings))


def grid_weights(net, bits, *shape):
    values = net.random.choice(weight_magnitudes(bits), shape) * net.random.choice((-1, 1), shape)
    values[:, 0, 0, :2] = 1, weight_magnitudes(bits)[-1]
    return values


# Independent random inputs leave little to cancel: plain rounding costs 0.2 a layer.
@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (residual_network, 0.04),
        (depthwise_network, 0.2),
        (branching_network, 0.12),
        (recurrent_network, 0.15),
    ],
)
def test_every_kind_of_layer_stays_near_float(build, limit):
    net = build()
    network = quantised(net)
    error = error_on(net.samples(100), net, network)
    assert error < limit
    assert network.layers[-1].error == pytest.approx(error, rel=0.25)
    assert error_on(net.samples(100), net, quantised(net, 1)) < 1.8 * limit


def test_the_result_is_the_same_each_time():
    first, second = (quantised(residual_network(), 3) for _ in range(2))
    np.testing.assert_equal(first.model_dump(), second.model_dump())


def test_errors_cancel_on_correlated_inputs():
    net = GraphBuilder(1, 1, 96)
    net.conv(20)
    inputs = (net.normal(1500, 8) @ net.normal(8, 96))[..., None, None]
    assert error_on(inputs[1000:], net, quantise(net.graph(), inputs[:1000])) < 0.03


def test_fewer_bits_cost_accuracy():
    net = GraphBuilder(4, 4, 32)
    net.conv(16, 3)
    networks = [quantised(net, bits=bits) for bits in (2, 3, 4, "auto")]
    assert [network.layers[0].weights.bits for network in networks] == [2, 3, 4, 4]
    two, three, four, _ = (error_on(net.samples(50), net, network) for network in networks)
    assert 0.55 > two > three > four


@pytest.mark.parametrize("bits", [2, 3])
def test_auto_drops_bits_that_buy_nothing(bits):
    net = GraphBuilder(1, 1, 200)
    weights = grid_weights(net, bits, 8, 1, 1, 200) * (1 + net.normal(8, 1, 1, 200) / 100)
    net.conv(8, weights=weights.astype(np.float32))
    graph = net.graph()
    network = quantise(graph, net.samples(500).clip(-1, 1))
    assert network.layers[0].weights.bits == bits


@given(st.sampled_from([2, 3, 4]), st.sampled_from([1, 2, 8]), st.integers(0, 99))
def test_weights_on_the_grid_come_through_unchanged(bits, groups, seed):
    net = GraphBuilder(4, 4, 3, seed=seed)
    skip = net.conv(8, clip=RELU)
    net.concat(net.conv(8, residual=skip, clip=RELU), net.conv(8, source="input"))
    net.pool(2, reduce="max")
    values = grid_weights(net, bits, 8, 3, 3, 16 // groups)
    values[3] = 0
    scales = np.exp(net.normal(8, 1, 1, 1))
    net.conv(8, 3, groups=groups, weights=values.astype(np.float32) * scales * np.float32(0.3))
    weights = quantised(net, 4).layers[-1].weights
    assert weights.bits == bits
    assert np.array_equal(weights.values(), values)


def test_selections_and_maxima_pass_bytes_unchanged():
    net = GraphBuilder(4, 4, 6)
    picks = [4, 0, 0, 3]
    net.conv(4, weights=np.eye(6, dtype=np.float32)[picks, None, None], bias=np.zeros(4, "f"))
    net.pool(4, reduce="max")
    network = quantised(net)
    made = run_reference(network, to_codes(network, net.samples(20)))
    assert np.array_equal(made[net.last][:, 0, 0], made["input"][..., picks].max((1, 2)))


@given(
    st.sampled_from(["average", "max"]),
    st.sampled_from([(-np.inf, np.inf), RELU, (0.0, 1.0), (-0.5, 2.0), (0.5, 1.5), (-3.0, -0.5)]),
    st.sampled_from([None, "input"]),
    st.builds(Margins, *[st.integers(0, 1)] * 4),
    st.integers(0, 99),
)
def test_pools_are_right_to_a_few_steps(reduce, clip, residual, counted, seed):
    net = GraphBuilder(5, 4, 3, seed=seed)
    fields = {"gain": net.normal(3), "bias": net.normal(3), "clip": clip, "residual": residual}
    net.pool(3, pad=1, reduce=reduce, counted=counted, **fields)
    calibration = net.samples(30)
    network = quantise(net.graph(), calibration)
    inputs = network.tensors["input"].scale.max() * (1 + np.abs(fields["gain"]).max())
    allowed = inputs / 2 + 1.5 * network.tensors[net.last].scale[0]
    assert np.abs(run(network, calibration) - run_float(net.graph(), calibration)).max() < allowed


def test_an_average_of_a_large_image_does_not_saturate():
    net = GraphBuilder(150, 150, 2)
    net.pool(150)
    inputs = net.samples(6) / 20 + net.random.uniform(1, 2, (6, 2, 1, 1)).astype(np.float32)
    assert error_on(inputs, net, quantise(net.graph(), inputs)) < 0.02


def test_a_concat_converts_only_what_it_must():
    net = GraphBuilder(3, 3, 4)
    net.concat(net.conv(4, clip=RELU), net.conv(4, source="input", clip=RELU))
    net.concat(net.last, net.conv(4))
    net.conv(4)
    kinds = [type(layer) for layer in quantised(net).layers]
    assert kinds.count(Concat) == 2 and kinds.count(Pool) == 1


def test_a_channel_that_calibration_never_woke_still_works():
    net = GraphBuilder(1, 1, 8)
    net.pool(clip=RELU)
    net.pool(gain=np.linspace(0.8, 1.2, 8, dtype=np.float32))
    calibration = net.samples(200)
    calibration[:, 0], calibration[:, 1] = 0, calibration[:, 1] / 1000
    assert error_on(net.samples(200), net, quantise(net.graph(), calibration)) < 0.03


def test_features_in_very_different_units_all_count():
    net = GraphBuilder(1, 1, 12)
    units = np.logspace(-3, 4, 12, dtype=np.float32)
    net.conv(8, weights=net.normal(8, 1, 1, 12) / units)
    inputs = net.samples(600) * units[:, None, None]
    assert error_on(inputs[300:], net, quantise(net.graph(), inputs[:300])) < 0.17


def test_the_output_has_one_scale_and_room_for_a_larger_winner():
    net = residual_network()
    calibration = net.samples(20)
    network = quantise(net.graph(), calibration)
    output = network.tensors[net.last]
    assert np.ptp(output.scale) == 0
    assert (255 - output.zero) * output.scale[0] > 1.3 * run_float(net.graph(), calibration).max()


@pytest.mark.parametrize("size", [0, 1e-30, 1e-7])
def test_empty_filters_give_their_bias(size):
    net = GraphBuilder(3, 3, 5)
    weights = net.normal(4, 1, 1, 5)
    weights[1:] *= size
    net.conv(4, weights=weights, bias=np.float32([0, 1.5, -2, 0]))
    network = quantised(net)
    step = network.tensors[net.last].scale[0]
    means = run(network, net.samples(9)).mean((0, 2, 3))
    assert means[1:] == pytest.approx([1.5, -2, 0], abs=step)


@pytest.mark.parametrize("build", [depthwise_network, branching_network, recurrent_network])
def test_blank_calibration_still_gives_a_network(build):
    net = build()
    blank = np.zeros_like(net.samples(1))
    assert error_on(blank, net, quantise(net.graph(), blank)) < 0.1


def test_wide_filters_are_cut_into_runs(monkeypatch):
    monkeypatch.setattr(filters, "WIDEST_RUN", 100)
    net = GraphBuilder(1, 1, 950)
    net.conv(6)
    assert error_on(net.samples(100), net, quantised(net)) < 0.27


def test_memory_bounds_the_samples(monkeypatch):
    net = residual_network()
    graph = net.graph()
    assert samples.choose_samples(graph, net.samples(3), Quantisation())[0].shape[0] == 24
    assert len(samples.choose_samples(graph, net.samples(3), Quantisation(augment=False))[0]) == 3
    monkeypatch.setattr(samples, "_LIVE_ELEMENTS", 10 * (16 * 16 + 8 * 8) * 16)
    chosen, originals = samples.choose_samples(graph, net.samples(50), Quantisation())
    assert len(chosen) == originals == 10


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda inputs: inputs[:0], "no samples"),
        (lambda inputs: inputs[:, 1:], r"shape \(3, 8, 8\), but the network takes \(4, 8, 8\)"),
        (lambda inputs: inputs * np.nan, "NaN"),
        (lambda inputs: inputs * 1e30, "too large"),
    ],
)
def test_bad_calibration_is_refused(spoil, message):
    net = depthwise_network()
    with pytest.raises(InputError, match=message):
        quantise(net.graph(), spoil(net.samples(2)))


def test_bits_may_be_typed_but_must_exist():
    assert Quantisation.parse({"bits": "3"}, source="options").bits == 3
    with pytest.raises(InputError, match="bits"):
        Quantisation.parse({"bits": 5}, source="options")


def test_a_given_input_format_is_kept():
    net = GraphBuilder(4, 4, 6)
    net.conv(8, 3)
    fixed = Tensor(shape=net.shapes["input"], zero=100, scale=np.full(6, 1 / 25))
    network = quantise(net.graph(), net.samples(50), input_format=fixed)
    assert network.tensors["input"] is fixed
    assert error_on(net.samples(50), net, network) < 0.2

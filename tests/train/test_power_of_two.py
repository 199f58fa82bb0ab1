import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from hdforge.compiler.onnx_import import import_onnx
from hdforge.compiler.quantise import quantise
from hdforge.compiler.reference import run_reference, to_codes, to_floats
from hdforge.spec.errors import InputError
from hdforge.spec.network import Conv, Recurrence
from hdforge.spec.nnpe_numbers import WEIGHT_BITS, weight_magnitudes
from hdforge.spec.quantisation import Quantisation
from hdforge.train.power_of_two import Distillation, distil, export_onnx
from hdforge.train.power_of_two.quantiser import Quantiser, nearest_power
from hdforge.train.power_of_two.student import round_widths
from hdforge.train.power_of_two.training import distillation_loss

CLASSES = 4
QUICK = Distillation(epochs=1, batch_size=32)


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.ReLU())
        self.depthwise = nn.Sequential(nn.Conv2d(6, 6, 3, 1, 1, groups=6), nn.BatchNorm2d(6))
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.1), nn.Linear(6 * 4 * 4, CLASSES))

    def forward(self, x):
        x = self.stem(x)
        return self.head((self.depthwise(x) + x).relu())


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = nn.Conv1d(8, 8, 3, padding=1)
        self.lstm = nn.LSTM(8, 8, batch_first=True)
        self.head = nn.Linear(8, CLASSES)

    def forward(self, x):
        steps = self.rows(x.flatten(1, 2)).relu().transpose(1, 2)
        return self.head(self.lstm(steps)[0][:, -1])


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=256)
    x = rng.random((CLASSES, 1, 8, 8))[y] + rng.normal(0, 0.2, (len(y), 1, 8, 8))
    return torch.tensor(x, dtype=torch.float32), torch.tensor(y)


@pytest.fixture(scope="module", params=[Convolutional, Recurrent])
def teacher(request, samples):
    torch.manual_seed(0)
    module = request.param()
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(40):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(samples[0]), samples[1]).backward()
        optimiser.step()
    return module


@pytest.fixture(scope="module")
def student(teacher, samples):
    return distil(teacher, *samples, QUICK)


def small_linear():
    torch.manual_seed(0)
    return nn.Sequential(nn.Flatten(), nn.Linear(64, CLASSES))


def same_state(one, other):
    pairs = zip(one.state_dict().values(), other.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def over_peak(weights):
    """Each output channel as a share of its largest magnitude, which takes its scale away."""
    rows = np.asarray(weights, np.float64).reshape(len(weights), -1)
    return rows / np.abs(rows).max(axis=1, keepdims=True).clip(1e-30)


def fits(weights, bits):
    magnitudes = np.array(weight_magnitudes(bits))
    return np.isin(np.abs(over_peak(weights)), magnitudes / magnitudes[-1]).all()


@given(st.floats(-100, 100, width=32), st.sampled_from(WEIGHT_BITS))
def test_rounding_picks_the_nearest_weight(value, bits):
    legal = np.outer(weight_magnitudes(bits), (1, -1))
    rounded = nearest_power(torch.tensor([value]), bits).item()
    assert rounded in legal
    assert abs(rounded - value) == np.abs(legal - value).min()


@given(st.integers(0, 1000), st.sampled_from(WEIGHT_BITS), st.sampled_from([1e-6, 1, 1e4]))
def test_a_fixed_quantiser_is_exact_and_close_at_any_scale(seed, bits, size):
    weight = torch.randn(3, 200, generator=torch.Generator().manual_seed(seed)) * size
    weight[0] = 0
    quantiser = Quantiser(weight)
    quantiser.fix(bits)
    quantised = quantiser(weight).detach()
    assert fits(quantised.numpy(), bits)
    assert (quantised - weight).norm() / weight.norm() < {2: 0.52, 3: 0.3, 4: 0.22}[bits]


def test_gradients_reach_the_weights_the_scales_and_the_width():
    weight = torch.randn(4, 50, generator=torch.Generator().manual_seed(0)).requires_grad_()
    quantiser = Quantiser(weight)
    quantiser.bits.data.fill_(2.5)
    (quantiser(weight) - weight.detach()).square().sum().backward()
    assert quantiser.bits.grad < 0, "more bits must lower the error"
    assert weight.grad.count_nonzero() > weight.numel() / 2
    assert quantiser.log_scales.grad.any(dim=1).tolist() == [True, True, False]


@given(
    st.lists(st.tuples(st.floats(2, 4), st.integers(1, 10**6)), min_size=1, max_size=12),
    st.floats(2, 4),
)
def test_rounded_widths_keep_to_the_mean(layers, mean_bits):
    learned, counts = zip(*layers, strict=True)
    bits = round_widths(learned, counts, mean_bits=mean_bits)
    assert set(bits) <= set(WEIGHT_BITS)
    assert np.average(bits, weights=counts) <= mean_bits
    nearest = np.rint(learned)
    assert np.average(nearest, weights=counts) > mean_bits or bits == nearest.tolist()


def test_the_layer_that_needs_a_bit_least_gives_it_up():
    assert round_widths([3.2, 2.6, 3.9], [10, 10, 10], mean_bits=3) == [3, 2, 4]


def test_a_small_layer_keeps_a_bit_that_would_not_have_been_enough():
    assert round_widths([3.51, 3.6], [1, 100], mean_bits=3.5) == [4, 3]


def test_the_loss_is_nine_parts_teacher_and_one_part_label():
    odds = torch.tensor([[0.5, 0.5]]), torch.tensor([[0.8, 0.2]])
    loss = distillation_loss(*(2 * p.log() for p in odds), torch.tensor([0]), Distillation())
    divergence = 0.8 * np.log(0.8 / 0.5) + 0.2 * np.log(0.2 / 0.5)
    assert loss.item() == pytest.approx(0.9 * 4 * divergence + 0.1 * np.log(2))


def test_every_weight_is_a_power_of_two_of_the_reported_width(teacher, student):
    weights = {n: p.detach().numpy() for n, p in student.module.named_parameters() if p.ndim > 1}
    assert [layer.name for layer in student.layers] == list(weights)
    assert all(fits(weights[layer.name], layer.bits) for layer in student.layers)
    stored = sum(layer.bits * weights[layer.name].size for layer in student.layers)
    assert student.mean_bits == stored / sum(w.size for w in weights.values()) <= 2.79
    assert f"{student.mean_bits:.2f} bits" in str(student)
    assert type(student.module) is type(teacher)
    assert student.module.state_dict().keys() == teacher.state_dict().keys()


def test_the_student_classifies(student, samples):
    assert (student.module(samples[0]).argmax(1) == samples[1]).float().mean() > 0.95


def as_compiled(name, weight):
    """In the NNPE's order: inputs channel-last, and an LSTM's gates as ONNX has them."""
    if name.startswith("lstm"):
        return weight.unflatten(0, (4, -1))[[0, 3, 1, 2]].flatten(0, 1)
    if name == "head.2.weight":
        weight = weight.unflatten(1, (6, 4, 4))
    return weight.movedim(1, -1)


def test_the_student_compiles_with_no_weight_changed(student, samples, tmp_path):
    x = samples[0].numpy()
    export_onnx(student.module, x, tmp_path / "student.onnx")
    network = quantise(import_onnx(tmp_path / "student.onnx"), x, Quantisation())
    compiled = [layer.weights for layer in network.layers if isinstance(layer, Conv | Recurrence)]
    for layer, weights in zip(student.layers, compiled, strict=True):
        learned = as_compiled(layer.name, student.module.state_dict()[layer.name])
        assert np.array_equal(over_peak(weights.values()), over_peak(learned.numpy())), layer.name
        assert weights.bits <= layer.bits
    codes = run_reference(network, to_codes(network, x))[network.output.tensor]
    expected = student.module(samples[0]).detach().numpy()
    assert np.linalg.norm(to_floats(network, codes) - expected) < 0.05 * np.linalg.norm(expected)


def test_the_bit_loss_is_what_lowers_the_widths(samples):
    def learned(bit_loss):
        settings = Distillation(mean_bits=2, bit_loss=bit_loss, learning_rate=1e-6)
        return distil(small_linear(), *samples, settings).layers[0].learned_bits

    assert learned(10) < 2.1
    assert learned(1e-9) > 3


def test_a_seed_repeats_and_touches_neither_teacher_nor_generator(teacher, student, samples):
    before, state = copy.deepcopy(teacher), torch.get_rng_state()
    x, y = samples
    assert same_state(distil(teacher, x.double().numpy(), y.tolist(), QUICK).module, student.module)
    assert same_state(teacher, before) and teacher.training
    assert torch.equal(torch.get_rng_state(), state)
    reseeded = distil(teacher, x, y, QUICK.model_copy(update={"seed": 1}))
    assert not same_state(reseeded.module, student.module)


def test_a_frozen_teacher_with_batch_norm_learns_from_three_samples(samples):
    frozen = small_linear().append(nn.BatchNorm1d(CLASSES)).requires_grad_(False)
    with torch.no_grad():
        student = distil(frozen, samples[0][:3], samples[1][:3], Distillation(batch_size=2))
    assert not torch.equal(student.module[1].bias, frozen[1].bias)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda net, x, y: (net, x.to(torch.uint8), y), "give the floats"),
        (lambda net, x, y: (net, x / 0, y), "NaN or infinity"),
        (lambda net, x, y: (net, x[:0], y[:0]), "at least two samples"),
        (lambda net, x, y: (net, x[..., 1:], y), r"fails on inputs of shape \[256, 1, 8, 7\]"),
        (lambda net, x, y: (net, x, y[1:]), "one class index for each"),
        (lambda net, x, y: (net, x, y / 2), "one class index for each"),
        (lambda net, x, y: (net, x, np.full(len(y), "cat")), "labels: .* numbers"),
        (lambda net, x, y: (net, x, y + 1), "classes 0 to 3"),
        (lambda net, x, y: (net.append(nn.Softmax(1)), x, y), "take off its last Softmax"),
        (lambda net, x, y: (nn.Conv2d(1, 2, 1), x, y), "one tensor of logits"),
        (lambda net, x, y: (nn.Flatten(), x, y), "has no Conv1d"),
        (lambda net, x, y: (nn.GRU(8, 8), x, y), "weight_ih_l0 of a GRU"),
    ],
)
def test_bad_input_is_refused(samples, spoil, message):
    with pytest.raises(InputError, match=message):
        distil(*spoil(small_linear(), *samples))


@pytest.mark.parametrize("values", [{"mean_bits": 1.9}, {"search_share": 1}, {"epoch": 3}])
def test_bad_settings_are_refused(values):
    with pytest.raises(InputError, match=next(iter(values))):
        Distillation.parse(values, source="settings")


def test_without_torch_the_import_names_the_extra():
    script = "import sys; sys.modules['torch'] = None; import hdforge.train.power_of_two"
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert errors.endswith("needs torch: pip install '.[torch]'\n")
    assert errors.count("Traceback") == 1

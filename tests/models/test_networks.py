"""Each network's shortcuts against the plain torch layers that define it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from gafcast.models.networks import network_class
from gafcast.models.networks.attention import attention
from gafcast.models.networks.dlinear import moving_average
from gafcast.models.networks.network import Dropout
from tests.networks import WINDOW, trained


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def built(name, window):
    kind = network_class(name)
    return kind(window, 3, **kind.sizes)


def test_trend_is_a_pooled_mean_with_the_ends_replicated():
    windows = torch.randn(3, 1, 60)
    pooled = nn.functional.avg_pool1d(nn.functional.pad(windows, (12, 12), "replicate"), 25, 1)
    torch.testing.assert_close(moving_average(windows[:, 0], 25), pooled[:, 0])


def test_transformer_equals_a_full_encoder_layer_read_at_the_newest_token():
    ours, windows = built("transformer", 20), torch.randn(5, 20)
    layer = nn.TransformerEncoderLayer(32, 4, 128, dropout=0, batch_first=True)
    heads = layer.self_attn
    heads.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    heads.in_proj_bias.data = torch.cat([ours.query.bias, torch.randn(32), ours.value.bias])
    heads.out_proj, layer.linear1, layer.linear2 = ours.merge, *ours.feed_forward[::3]
    tokens = ours.embed(windows[..., None]) + ours.positions
    recency = ours.recency[:, None].expand(5, 4, 20, 20).flatten(0, 1)
    torch.testing.assert_close(ours(windows), ours.head(layer(tokens, recency)[:, -1]))


@pytest.mark.parametrize("spread", [1, 4])
def test_compiled_attention_and_its_gradient_equal_torchs(spread):
    projected = (spread * torch.randn(5, 9, 3, 3, 4)).requires_grad_()
    plain = nn.functional.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4))
    reads, pull = (attention(projected), plain.transpose(1, 2)), torch.randn(5, 9, 3, 4)
    torch.testing.assert_close(*reads, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(read, projected, pull)[0] for read in reads)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_lstm_gradient_is_the_same_in_every_row_on_a_cpu_without_avx512():
    code = """if True:
        import sys, numpy, gafcast.models
        model = gafcast.models.load_model(sys.argv[1])
        found = model.gradients(numpy.tile(numpy.sin(range(model.window)), (32, 1)))
        numpy.testing.assert_array_equal(found, found[[0] * 32])
    """
    command = [sys.executable, "-c", code, Path(__file__).parent / "format_1/lstm.safetensors"]
    subprocess.run(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, check=True)


def test_patchtst_follows_a_shift_and_a_stretch_of_its_window():
    network, windows = built("patchtst", 48).eval(), torch.randn(4, 48)
    torch.testing.assert_close(
        network(3 * windows + 5), 3 * network(windows) + 5, atol=1e-3, rtol=0
    )


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropout = Dropout()
    dropout.rate = 0.25
    units = dropout(torch.ones(100_003))
    assert (units == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert units.mean().item() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(torch.ones(50)).eq(1).all()


def test_deepar_loss_is_the_density_that_its_quantiles_imply():
    network, window = built("deepar", 10).double(), torch.randn(1, 10).double()
    scores = torch.linspace(-3, 3, 601).double()
    with torch.no_grad():
        values = network.quantiles(window, scores)[0]
        targets = values[:, None]
        surprise = network.surprise(window.expand(601, -1), targets, targets)[:, 0]
    implied = stats.norm.pdf(scores) / np.gradient(values.numpy(), scores.numpy())
    density = np.exp(-surprise.numpy()) / np.sqrt(2 * np.pi)
    np.testing.assert_allclose(density[1:-1], implied[1:-1], rtol=1e-3)


def test_deepar_paths_follow_its_quantiles_and_read_what_is_fed_back():
    network, windows, noise = built("deepar", 10), torch.randn(3, 10), torch.randn(5, 2)
    paths = network.sample(windows, noise, lambda drawn, step: drawn + 1)
    torch.testing.assert_close(paths[..., 0], network.quantiles(windows, noise[:, 0]))
    moved = torch.cat([windows, paths[:, 4, :1] + 1], 1)
    torch.testing.assert_close(paths[:, 4:, 1], network.quantiles(moved, noise[4:, 1]))


def test_point_forecaster_has_no_quantiles():
    assert trained("dlinear").quantiles(np.ones((1, WINDOW)), [0.5]) is None

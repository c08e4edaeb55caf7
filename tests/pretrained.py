"""Chronos models of a few thousand random weights, saved as the makers' package saves them."""

from functools import cache

import torch
from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model
from chronos.chronos_bolt import ChronosBoltModelForForecasting
from transformers import T5Config

from gafcast.models.registry import open_model

_SIZES = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_heads": 2, "num_layers": 1, "vocab_size": 2}
_SIZES |= {"pad_token_id": 0, "initializer_factor": 0.3}
_SHARED = {"context_length": 64, "input_patch_size": 16, "input_patch_stride": 16}
_SHARED |= {"quantiles": [n / 10 for n in range(1, 10)], "use_reg_token": True}


def _chronos_2():
    own = _SHARED | {"output_patch_size": 16, "max_output_patches": 2, "use_arcsinh": True}
    family = {"chronos_config": own, "chronos_pipeline_class": "Chronos2Pipeline"}
    return Chronos2Model(Chronos2CoreConfig(**_SIZES, **family))


def _bolt():
    own = _SHARED | {"prediction_length": 4}
    family = {"chronos_config": own, "chronos_pipeline_class": "ChronosBoltPipeline"}
    return ChronosBoltModelForForecasting(T5Config(**_SIZES, **family, decoder_start_token_id=0))


FAMILIES = {"chronos-2": _chronos_2, "chronos-bolt": _bolt}


def save(family, folder):
    torch.manual_seed(0)
    FAMILIES[family]().save_pretrained(folder)
    return folder


@cache
def pretrained(family, root):
    return open_model(str(save(family, root / family)))

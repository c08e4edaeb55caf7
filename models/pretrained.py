"""Amazon's pretrained Chronos-2 and Chronos-Bolt, from Hugging Face or from a folder.

Only `config.json` and `model.safetensors` are read, and of the first only sizes. Nothing in a
repository can therefore make it run code.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model
from chronos.chronos_bolt import ChronosBoltModelForForecasting
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from torch import Tensor, nn
from transformers import T5Config
from transformers.utils import logging

from gafcast import InputError
from gafcast.models.model import VERSION_LENGTH, Capabilities
from gafcast.models.runtime.arrays import Floats
from gafcast.models.torch_model import TorchModel

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
# Other keys can name code for transformers to fetch, such as an attention kernel.
_SIZES = (
    *("chronos_config", "d_ff", "d_kv", "d_model", "num_heads", "num_layers", "num_decoder_layers"),
    *("dense_act_fn", "feed_forward_proj", "layer_norm_epsilon", "rope_theta", "vocab_size"),
    *("relative_attention_max_distance", "relative_attention_num_buckets"),
    *("decoder_start_token_id", "eos_token_id", "pad_token_id", "reg_token_id"),
)

_Pass = Callable[[Any, Tensor, int], Tensor]  # to quantiles, [rows, levels, some steps]


def _chronos_2(network: Any, windows: Tensor, steps: int) -> Tensor:
    sizes = network.chronos_config
    patches = min(-(-steps // sizes.output_patch_size), sizes.max_output_patches)
    quantiles: Tensor = network(context=windows, num_output_patches=patches).quantile_preds
    return quantiles


def _bolt(network: Any, windows: Tensor, steps: int) -> Tensor:
    quantiles: Tensor = network(context=windows).quantile_preds
    return quantiles


_FAMILIES: dict[str, tuple[Any, Any, _Pass]] = {
    "Chronos2Pipeline": (Chronos2CoreConfig, Chronos2Model, _chronos_2),
    "ChronosBoltPipeline": (T5Config, ChronosBoltModelForForecasting, _bolt),
}


class PretrainedModel(TorchModel):
    capabilities = Capabilities(large=True)
    batch = 4  # more rows are no quicker, and a lone one pays for them all
    coalitions, contexts = 4, 2

    def __init__(self, name: str) -> None:
        local = Path(name).is_dir()
        self.name = Path(name).resolve().name if local else name
        try:
            folder = Path(name) if local else _download(name)
            self.forecaster = _Medians(folder).eval().requires_grad_(False)
            with (folder / _WEIGHTS).open("rb") as file:
                self.digest = hashlib.file_digest(file, "sha256").hexdigest()
        except Exception as error:  # the hub and transformers raise many kinds
            cause = ascii(" ".join(str(error).split())[:300])[1:-1]
            raise InputError(f"Cannot load {name} as a Chronos model: {cause}") from None
        self.version = self.digest[:VERSION_LENGTH]

    def gradients(self, windows: Floats) -> Floats:
        return np.nan_to_num(super().gradients(windows))  # a flat window has no scale to move


class _Medians(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        given = _read_config(folder)
        config_class, network_class, self._pass = _FAMILIES[given["chronos_pipeline_class"]]
        config = config_class(**{key: given[key] for key in _SIZES if key in given})
        logging.disable_progress_bar()
        self.network, loaded = network_class.from_pretrained(
            folder, config=config, use_safetensors=True, dtype="float32", output_loading_info=True
        )
        if loaded["missing_keys"]:
            raise ValueError("some of its weights are missing")
        self._median = given["chronos_config"]["quantiles"].index(0.5)

    def forward(self, windows: Tensor, horizon: int = 1) -> Tensor:
        """The network scales its input too, but in float32, which few KPIs' ranges fit."""
        centre = windows.detach().mean(1, keepdim=True)
        spread = (windows.detach() - centre).abs().amax(1, keepdim=True)
        read = ((windows - centre) / spread.clamp(min=torch.finfo(torch.float64).tiny)).float()
        # Chronos-2's first step depends on how many follow, and the one explained has none.
        path = self._medians(read, 1)[:, :1]
        if horizon > 1:
            longer = self._medians(read, horizon)
            while longer.shape[1] < horizon:
                more = self._medians(torch.cat([read, longer], 1), horizon - longer.shape[1])
                longer = torch.cat([longer, more], 1)
            path = torch.cat([path, longer[:, 1:horizon]], 1)
        return centre + spread * path.double()

    def _medians(self, windows: Tensor, steps: int) -> Tensor:
        return self._pass(self.network, windows, steps)[:, self._median]


def _download(name: str) -> Path:
    """A copy from before is used as it is, so a restart needs no network and changes no model."""
    kept = [try_to_load_from_cache(name, file) for file in (_CONFIG, _WEIGHTS)]
    if all(isinstance(path, str) for path in kept):
        return Path(str(kept[0])).parent
    folder = Path(hf_hub_download(name, _CONFIG)).parent
    _read_config(folder)  # another kind of model is refused before its weights are fetched
    return Path(hf_hub_download(name, _WEIGHTS)).parent


def _read_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((folder / _CONFIG).read_bytes())
    if config.get("chronos_pipeline_class") not in _FAMILIES:
        raise ValueError("it is neither a Chronos-2 nor a Chronos-Bolt")
    return config

"""Features from a frozen Hugging Face model, for images or text. No code of the model's is run."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from fcmi.data.rows import Rows, is_numbers
from fcmi.data.settings import Embedding
from fcmi.errors import FcmiError, about, described

BATCH_SIZE = 32
LONGEST_TEXT = 512
"""In tokens, for a model that states no limit."""
INSTALL = "embedding needs transformers: run `pip install transformers`"


def check_embeddable(shape: tuple[int, ...], form: str, gaps: tuple[str, ...]) -> None:
    is_images = form == "numbers" and len(shape) == 3 and shape[0] in (1, 3)
    if not (is_images or (form == "text or objects" and not shape)):
        raise FcmiError(
            "it takes images (channel, height, width) or text. Of a table, name one column in "
            "`text`, and `ignore` the others"
        )
    if gaps:
        raise FcmiError(f"column {gaps[0]} has missing values. Fill them or remove their rows")


def features_of(
    x: Rows, embedding: Embedding, folder: Path, device: str, progress: bool
) -> np.ndarray:
    """(row, feature), in float32. `folder` holds the model's files."""
    import torch

    with about(embedding.model):
        model, has_pooler = _loaded(folder)
        try:
            if is_numbers(x):
                encode = _of_images(model.to(device), folder, embedding.size, has_pooler)
            else:
                encode = _of_text(model.to(device), folder)
            starts = tqdm(
                range(0, len(x), BATCH_SIZE), "Embedding", disable=not progress, unit="batch"
            )
            with torch.inference_mode():
                features = torch.cat(
                    [encode(x[start : start + BATCH_SIZE]).float().cpu() for start in starts]
                )
        except FcmiError:
            raise
        except Exception as error:
            kind = "images" if is_numbers(x) else "text"
            raise FcmiError(f"given {kind}, the model {described(error)}") from None
        if not features.isfinite().all():
            raise FcmiError("the model returned NaN or infinity")
    return features.numpy()


def _loaded(folder: Path) -> tuple[Any, bool]:
    """The model, and whether the weights of its pooling layer, if it has one, were in its file."""
    import torch

    try:
        from transformers import AutoModel
    except ImportError as error:
        raise FcmiError(INSTALL) from error
    safe: dict[str, Any] = {
        "trust_remote_code": False,
        "use_safetensors": True,
        "local_files_only": True,
    }
    try:
        model, report = AutoModel.from_pretrained(
            folder, output_loading_info=True, dtype=torch.float32, **safe
        )
    except Exception as error:
        raise FcmiError(f"loading it, with no remote code, {described(error)}") from None
    if lacking := [name for name in report["missing_keys"] if "pooler" not in name]:
        raise FcmiError(f"its file lacks the weights {sorted(lacking)[:3]}")
    return model.eval(), not report["missing_keys"]


def _of_images(
    model: Any, folder: Path, size: int | None, has_pooler: bool
) -> Callable[[Any], Any]:
    import torch
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    # A vision transformer can take another size only by stretching its position embeddings.
    options = (
        {"interpolate_pos_encoding": True} if size and hasattr(model.config, "patch_size") else {}
    )

    def encode(images: np.ndarray) -> Any:
        pixels = torch.tensor(images).expand(-1, 3, -1, -1)
        is_bytes = pixels.dtype == torch.uint8
        if not is_bytes and (pixels.min() < -0.5 or pixels.max() > 1.5):  # Scaling overshoots.
            raise FcmiError("images must be bytes, or floats from 0 to 1")
        steps: dict[str, Any] = {"do_rescale": is_bytes, "input_data_format": "channels_first"}
        if size or not is_bytes:
            pixels = pixels.float()
        if size:
            pixels = torch.nn.functional.interpolate(pixels, size, mode="bilinear", antialias=True)
            steps |= {"do_resize": False, "do_center_crop": False}
        values = processor(list(pixels), return_tensors="pt", **steps)["pixel_values"].to(
            model.device
        )
        if hasattr(model, "get_image_features"):
            return _pooled(model.get_image_features(pixel_values=values))
        output = model(pixel_values=values, **options)
        if has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.flatten(2).mean(2)

    return encode


def _of_text(model: Any, folder: Path) -> Callable[[Any], Any]:
    """Pooled as a sentence-transformers repository says, and otherwise by the mean over tokens."""
    import torch
    from transformers import AutoTokenizer

    def settings(name: str) -> Any:
        return json.loads((folder / name).read_text()) if (folder / name).is_file() else {}

    if not any(folder.glob("*token*")) and not any(folder.glob("vocab*")):
        raise FcmiError("it has no tokenizer, so it cannot take text")
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, padding_side="right")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    stated = (
        settings("sentence_bert_config.json").get("max_seq_length") or tokenizer.model_max_length
    )
    longest = stated if stated < 10**6 else LONGEST_TEXT
    pooling = settings("1_Pooling/config.json")
    is_normalised = any(step["type"].endswith("Normalize") for step in settings("modules.json"))
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model

    def encode(texts: list[str]) -> Any:
        tokens = tokenizer(
            texts, padding=True, truncation=True, max_length=longest, return_tensors="pt"
        )
        tokens = tokens.to(model.device)
        if hasattr(model, "get_text_features"):
            return _pooled(model.get_text_features(**tokens))
        hidden, present = encoder(**tokens).last_hidden_state, tokens["attention_mask"]
        if pooling.get("pooling_mode_cls_token"):
            features = hidden[:, 0]
        elif pooling.get("pooling_mode_lasttoken"):
            features = hidden[torch.arange(len(hidden)), present.sum(1) - 1]
        else:
            features = (hidden * present[..., None]).sum(1) / present.sum(1, keepdim=True)
        return torch.nn.functional.normalize(features) if is_normalised else features

    return encode


def _pooled(output: Any) -> Any:
    return getattr(output, "pooler_output", output)

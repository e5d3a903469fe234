"""What turns a batch into features: sentence-transformers for its own models, or transformers.

Only safetensors are loaded, and no code of the model's is run.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from fcmi.data.settings import Embedding
from fcmi.errors import FcmiError, described
from fcmi.pretrained.hub import INDEX, MODULES, POOLING, WEIGHTS, json_in

Encoder = Callable[[Any], torch.Tensor]
LONGEST_TEXT = 512
"""In tokens, for a model that states no limit."""
LOCAL: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
TENSORS: dict[str, Any] = {
    "use_safetensors": True,
    "dtype": torch.float32,
    "attn_implementation": None,  # A config could name a kernel here, which is code from the hub.
    "use_kernels": False,
}


def encoder_of(folder: Path, embedding: Embedding, is_text: bool, device: str) -> Encoder:
    if not is_text and (embedding.pooling or embedding.prompt is not None):
        raise FcmiError("`pooling` and `prompt` are for text")
    has_pooling = is_text and (embedding.pooling or (folder / POOLING).is_file())
    if (folder / MODULES).is_file() or has_pooling:
        return _of_sentence_transformers(folder, embedding, is_text, device)
    with _loading():
        model, is_whole = _loaded(transformers.AutoModel, folder)
    if is_text:
        return _of_text(model.to(device), folder, embedding.prompt or "")
    return _of_images(model.to(device), folder, embedding.size, is_whole)


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except FcmiError:
        raise
    except Exception as error:
        raise FcmiError(
            f"loading it, from safetensors and with no remote code, {described(error)}"
        ) from None


def _loaded(kind: Any, folder: Path) -> tuple[Any, bool]:
    """The model, and whether the weights of its pooling layer, if it has one, were in its file."""
    model, report = kind.from_pretrained(folder, output_loading_info=True, **LOCAL, **TENSORS)
    if lacking := [name for name in report["missing_keys"] if "pooler" not in name]:
        raise FcmiError(f"its file lacks the weights {sorted(lacking)[:3]}")
    return _unmasked(model.eval()), not report["missing_keys"]


def _unmasked(model: Any) -> Any:
    """A masked autoencoder would hide most of each image, at random."""
    if hasattr(model.config, "mask_ratio"):
        model.config.mask_ratio = 0.0
    return model


def _of_sentence_transformers(
    folder: Path, embedding: Embedding, is_text: bool, device: str
) -> Encoder:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    if embedding.size and not is_text:
        raise FcmiError("`size` does not apply to a model of sentence-transformers")
    options: dict[str, Any] = {**LOCAL, "model_kwargs": dict(TENSORS)}
    model: Any
    with _loading():
        if listed := json_in(folder / MODULES):
            _refuse_pickles(folder, listed)
            model = SentenceTransformer(str(folder), device=device, **options)
        else:
            model = SentenceTransformer(
                modules=[Transformer.load(str(folder), **options)], device=device
            )
        for module, entry in zip(model, listed or [{"path": ""}], strict=False):
            if isinstance(module, Transformer):  # That library lets lacking weights be random.
                _loaded(type(_unmasked(module.auto_model)), folder / entry["path"])
        if embedding.pooling or not listed:
            saved = Pooling.load_config(str(folder), "1_Pooling", local_files_only=True)
            settings = {"pooling_mode": embedding.pooling} if embedding.pooling else saved
            del model[1:]
            size = {"embedding_dimension": model[0].get_embedding_dimension()}
            model.append(Pooling(**size | settings))
    if is_text and getattr(model.tokenizer, "pad_token", "") is None:
        model.tokenizer.pad_token = model.tokenizer.eos_token

    def encode(batch: Any) -> torch.Tensor:
        inputs = batch if is_text else [*map(_picture, batch)]
        options = {"convert_to_tensor": True, "show_progress_bar": False}
        return model.encode(inputs, prompt=embedding.prompt, batch_size=len(batch), **options)

    return encode


def _refuse_pickles(folder: Path, modules: list[dict[str, str]]) -> None:
    """sentence-transformers would load one for a module that has no safetensors."""
    # A transformer's folder may hold the checkpoints of its training, which are not loaded.
    depths = {m["path"]: "" if m["type"].endswith(".Transformer") else "**/" for m in modules}
    found = ((folder / path).glob(f"{depth}pytorch_model.bin") for path, depth in depths.items())
    for pickle in chain(*found):
        if not any(pickle.with_name(name).is_file() for name in (WEIGHTS, INDEX)):
            raise FcmiError(f"{pickle} is a pickle, and only safetensors are loaded")


def _picture(image: np.ndarray) -> Image.Image:
    if image.dtype != np.uint8:
        image = np.round(255 * image.clip(0, 1)).astype(np.uint8)
    return Image.fromarray(np.broadcast_to(image, (3, *image.shape[1:])).transpose(1, 2, 0))


def _of_images(model: Any, folder: Path, size: int | None, has_pooler: bool) -> Encoder:
    processor = transformers.AutoImageProcessor.from_pretrained(folder, **LOCAL)
    # A vision transformer can take another size only by stretching its position embeddings.
    has_patches = hasattr(getattr(model.config, "vision_config", model.config), "patch_size")
    options = {"interpolate_pos_encoding": True} if size and has_patches else {}

    def encode(images: np.ndarray) -> torch.Tensor:
        pixels = torch.tensor(images).expand(-1, 3, -1, -1)
        is_bytes = pixels.dtype == torch.uint8
        steps: dict[str, Any] = {"do_rescale": is_bytes, "input_data_format": "channels_first"}
        if size or not is_bytes:
            pixels = pixels.float()
        if size:
            pixels = torch.nn.functional.interpolate(pixels, size, mode="bilinear", antialias=True)
            steps |= {"do_resize": False, "do_center_crop": False}
        inputs = processor(list(pixels), return_tensors="pt", **steps).to(model.device)
        if hasattr(model, "get_image_features"):
            return _pooled(model.get_image_features(**inputs, **options))
        output = model(pixel_values=inputs["pixel_values"], **options)
        if has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.flatten(2).mean(2)

    return encode


def _of_text(model: Any, folder: Path, prompt: str) -> Encoder:
    """The model's own text features if it has them, as CLIP does, or else the mean over tokens."""
    if not any(folder.glob("*token*")) and not any(folder.glob("vocab*")):
        raise FcmiError("it has no tokenizer, so it cannot take text")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL, padding_side="right")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    stated = json_in(folder / "sentence_bert_config.json").get("max_seq_length")
    stated = stated or tokenizer.model_max_length
    longest = stated if stated < 10**6 else LONGEST_TEXT
    if (positions := getattr(model.config.get_text_config(), "max_position_embeddings", 0)) > 0:
        longest = min(longest, positions)
    has_features = hasattr(model, "get_text_features")
    # SigLIP reads its features off the last position, and was trained on fully padded text.
    padding = "max_length" if has_features else "longest"
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model

    def encode(texts: list[str]) -> torch.Tensor:
        options = {"padding": padding, "truncation": True, "max_length": longest}
        tokens = tokenizer([prompt + text for text in texts], return_tensors="pt", **options)
        tokens = tokens.to(model.device)
        if has_features:
            return _pooled(model.get_text_features(**tokens))
        hidden, present = encoder(**tokens).last_hidden_state, tokens["attention_mask"]
        return (hidden * present[..., None]).sum(1) / present.sum(1, keepdim=True)

    return encode


def _pooled(output: Any) -> Any:
    return getattr(output, "pooler_output", output)

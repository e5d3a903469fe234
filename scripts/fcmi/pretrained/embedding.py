"""Features from a frozen model, for images or text. An example's depend on that example alone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from fcmi import __version__
from fcmi.data.rows import Container, Rows, is_numbers, take
from fcmi.data.settings import Embedding
from fcmi.errors import FcmiError, about, described, naming_missing_packages
from fcmi.files import write_arrays
from fcmi.pretrained.models import COMMIT_FILE

BATCH_SIZE = 32
ROUNDING = {"cpu": 1e-4, "cuda": 3e-3}
"""How far features may differ by rounding alone, relative to their norm. GPUs may use TF32."""


def check_embeddable(shape: tuple[int, ...], container: str, gaps: tuple[str, ...]) -> None:
    is_images = container == Container.NUMBERS and len(shape) == 3 and shape[0] in (1, 3)
    if not (is_images or (container == Container.OBJECTS and not shape)):
        raise FcmiError(
            "it takes images (channel, height, width) or text. Of a table, name one column in "
            "`text`, and `ignore` the others"
        )
    if gaps:
        raise FcmiError(f"column {gaps[0]} has missing values. Fill them or remove their rows")


def write_features(x: Rows, embedding: Embedding, copy: Path, device: str, output: Path) -> None:
    """For the workflow. `copy` is from `copy_model`."""
    features, commit = features_of(x, embedding, copy, device, True), copy / COMMIT_FILE
    write_arrays(output, False, x=features, commit=commit.read_text(), fcmi_version=__version__)


def features_of(
    x: Rows, embedding: Embedding, folder: Path, device: str, progress: bool
) -> np.ndarray:
    """(row, feature), in float32. `folder` holds the model's files."""
    with about(embedding.model), naming_missing_packages():
        import torch

        from fcmi.pretrained.encoders import encoder_of

        is_text = not is_numbers(x)
        # Scaling overshoots.
        if not is_text and x.dtype != np.uint8 and (x.min() < -0.5 or x.max() > 1.5):
            raise FcmiError("images must be bytes, or floats from 0 to 1")
        # Texts of like length share a batch, which spares padding.
        order = np.argsort([*map(len, x)], kind="stable") if is_text else np.arange(len(x))
        try:
            with torch.random.fork_rng([]):
                torch.default_generator.manual_seed(0)  # ViT-MAE shuffles its patches.
                encoder = encoder_of(folder, embedding, is_text, device)

                @torch.inference_mode()
                def encode(rows: np.ndarray) -> np.ndarray:
                    return encoder(take(x, rows)).float().cpu().numpy()

                size = _batch_size(encode, order[[0, -1]], ROUNDING[torch.device(device).type])
                batches = np.split(order, range(size, len(x), size))
                shown = tqdm(batches, "Embedding", disable=not progress, unit="batch")
                features = np.concatenate([*map(encode, shown)])[order.argsort()]
        except FcmiError:
            raise
        except Exception as error:
            kind = "text" if is_text else "images"
            raise FcmiError(f"given {kind}, the model {described(error)}") from None
        if len(faulty := np.flatnonzero(~np.isfinite(features).all(1))):
            raise FcmiError(f"the model returned NaN or infinity for row {faulty[0]}")
    return features


def _batch_size(encode: Callable[[Any], np.ndarray], pair: np.ndarray, rounding: float) -> int:
    """1 if the shortest example's features change beside the longest, which pads it the most."""
    alone = encode(pair[:1])[0]

    def differs(again: np.ndarray) -> bool:
        return bool(np.linalg.norm(again - alone) > rounding * np.linalg.norm(alone))

    if differs(encode(pair[:1])[0]):
        raise FcmiError("it gives one example other features each time. Choose another model")
    return 1 if differs(encode(pair)[0]) else BATCH_SIZE

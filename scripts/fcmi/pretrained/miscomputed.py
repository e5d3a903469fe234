"""Which features fcmi 1.1 got wrong. Only those, and the runs on them, get new keys.

A key is needed before its model is fetched, so it cannot depend on what the model is. It changes
only where 1.1 left a copy of a model, or features, and the model's settings show the fault.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from fcmi.data.settings import Embedding
from fcmi.files import read_arrays
from fcmi.pretrained.hub import CONFIG, MODULES, POOLING, PROMPTS, Commit, json_in
from fcmi.pretrained.models import COMMIT_FILE, VERSION_FILE

SEE_PADDING = (
    *("siglip", "siglip2", "big_bird", "canine", "convbert"),
    *("funnel", "mobilebert", "nystromformer", "yoso"),
)
"""The types of model whose features for a text change with the longest text of its batch."""
POOLING_FLAGS = {"pooling_mode_cls_token", "pooling_mode_lasttoken"}
"""The two that 1.1 knew. Without them it took the mean."""


def corrected(embedding: Embedding) -> Embedding:
    """What stands for it in keys, if 1.1 got it wrong."""
    return replace(embedding, model=f"{embedding.model} corrected")


def commit_left_by_1_1(copy: Path, features: Path) -> str | None:
    if (copy / COMMIT_FILE).is_file() and not (copy / VERSION_FILE).is_file():
        return (copy / COMMIT_FILE).read_text()
    stored = read_arrays(features, "commit", "fcmi_version") if is_zipfile(features) else {}
    return str(stored["commit"]) if stored.keys() == {"commit"} else None


def was_wrong(source: str, commit: str, copy: Path, is_text: bool) -> bool | None:
    """None if a file that would tell is neither at hand nor to be had from the hub."""

    def settings(file: str) -> Any:
        if (copy / CONFIG).is_file() and file != PROMPTS:  # The one that 1.1 did not fetch.
            return json_in(copy / file)
        try:
            if (remote := Commit(source, commit)).has(file) is not None:
                return remote.json(file)
        except Exception as error:  # The hub's client has many errors.
            raise ConnectionError from error
        raise ConnectionError

    try:
        if is_text:
            return settings(CONFIG).get("model_type") in SEE_PADDING or _was_misread(settings)
        return settings(CONFIG).get("model_type") == "vit_mae" or bool(settings(MODULES))
    except ConnectionError:
        return None


def _was_misread(settings: Callable[[str], Any]) -> bool:
    """Whether the model asks sentence-transformers for anything that 1.1 left out."""
    pooling = settings(POOLING)
    flags = [key for key, is_set in pooling.items() if key.startswith("pooling_mode_") and is_set]
    if "pooling_mode" in pooling:
        is_known = pooling["pooling_mode"] in ("mean", ["mean"]) and not POOLING_FLAGS & {*flags}
    else:
        is_known = len(flags) < 2 and set(flags) <= {*POOLING_FLAGS, "pooling_mode_mean_tokens"}
    if not is_known or not (modules := settings(MODULES)):
        return not is_known
    steps = [(module["type"].rpartition(".")[2], module["path"]) for module in modules]
    if steps[:2] != [("Transformer", ""), ("Pooling", "1_Pooling")]:
        return True
    own, tokenizer = settings("sentence_bert_config.json"), settings("tokenizer_config.json")
    is_cut = (own.get("max_seq_length") or tokenizer.get("model_max_length", 10**6)) >= 10**6
    if (
        {kind for kind, _ in steps[2:]} - {"Normalize", "Dropout"}
        or (own.get("do_lower_case") and not tokenizer.get("do_lower_case"))
        or own.get("processing_kwargs")
        or "message" in own.get("modality_config", ())
        or (is_cut and settings(CONFIG).get("max_position_embeddings", 0) > 512)
    ):
        return True
    prompts = settings(PROMPTS)
    default = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"))
    return bool(default or prompts.get("truncate_dim"))

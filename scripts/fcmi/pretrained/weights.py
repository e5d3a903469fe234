"""Pretrained ResNet weights from torchvision, a local file or a Hugging Face repository."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from fcmi.base.errors import FcmiError
from fcmi.base.files import atomic, file_checksum, users_path
from fcmi.base.records import Record
from fcmi.data.builtin import obtain
from fcmi.data.settings import Location
from fcmi.pretrained.models import HUB_PREFIX, fetch_from_hub

if TYPE_CHECKING:
    from torch import Tensor

TRANSFORMERS_NAME = re.compile(
    r"(?:embedder\.embedder|encoder\.stages\.(\d+)\.layers\.(\d+)\.(?:layer\.(\d+)|shortcut))"
    r"\.(convolution|normalization)\.(\w+)"
)


class Weights(Record):
    """The pretrained weights that a built-in network starts from."""

    network: str
    source: str
    """`torchvision`, `hf:OWNER/NAME[@REVISION]` or a path."""

    @property
    def is_local(self) -> bool:
        return self.source != "torchvision" and not self.source.startswith(HUB_PREFIX)

    def identity(self) -> str:
        """What keys know the weights by: a local file's checksum, and otherwise their name."""
        if not self.is_local:
            return self.source
        if not (path := users_path(self.source)).is_file():
            raise FcmiError(f"weights: {self.source} is no file, `torchvision` or `hf:OWNER/NAME`")
        return file_checksum(path)


def prepare_weights(weights: Weights, location: Location, output: Path) -> None:
    """Check that the weights fit their network, and save all but the head as safetensors."""
    from safetensors.torch import save
    from torchvision.models import get_model

    path, commit = _locate(weights, location)
    state = {_torchvision_name(name): tensor for name, tensor in _load(path).items()}
    body = {name: t.contiguous() for name, t in state.items() if not name.startswith("fc.")}
    model = get_model(weights.network)
    try:
        model.load_state_dict(body | model.fc.state_dict(prefix="fc."))
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise FcmiError(
            f"the weights {weights.source} do not fit {weights.network}: {cause}"
        ) from error
    with atomic(output) as temporary:
        temporary.write_bytes(save(body, {"commit": commit} if commit else None))


def _torchvision_name(name: str) -> str:
    """Translate a tensor's name in transformers to torchvision's, which timm uses already."""
    name = re.sub(r"^classifier\.1\.", "fc.", name.removeprefix("resnet."))
    if not (match := TRANSFORMERS_NAME.fullmatch(name)):
        return name
    stage, block, layer, kind, tensor = match.groups()
    is_convolution = kind == "convolution"
    within = "" if stage is None else f"layer{int(stage) + 1}.{block}."
    if "shortcut" in name:
        return f"{within}downsample.{0 if is_convolution else 1}.{tensor}"
    return f"{within}{'conv' if is_convolution else 'bn'}{int(layer or 0) + 1}.{tensor}"


def fetched_commit(prepared: Path) -> str | None:
    """The Hugging Face commit behind a file of `prepare_weights`, if it came from there."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(prepared, "numpy") as opened:
            return (opened.metadata() or {}).get("commit")
    except SafetensorError as error:
        raise FcmiError(f"cannot read {prepared}: {error}") from error


def _locate(weights: Weights, location: Location) -> tuple[Path, str | None]:
    """Find or fetch the weights' file. A Hugging Face repository's commit is returned too."""
    if weights.is_local:
        return users_path(weights.source), None
    if weights.source != "torchvision":
        return fetch_from_hub(weights.source, "model.safetensors")
    from torchvision.models import get_model_weights

    url = get_model_weights(weights.network)["IMAGENET1K_V1"].url
    name = url.rpartition("/")[2]
    digest = Path(name).stem.rpartition("-")[2]  # The name ends in the SHA-256's first digits.
    url = f"{location.mirror.rstrip('/')}/{name}" if location.mirror else url
    return obtain(
        [location.folder / name], url, lambda p: file_checksum(p).startswith(digest)
    ), None


def _load(path: Path) -> dict[str, "Tensor"]:
    """Load a state dict. A .pth file goes through torch's loader that runs no code from it."""
    import torch
    from safetensors.torch import load_file

    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
        return {str(name): tensor.detach() for name, tensor in state.items()}
    except Exception as error:
        raise FcmiError(f"{path} is not a state dict of plain tensors: {error}") from error

"""Pretrained ResNet weights from torchvision, a local file or a Hugging Face repository."""

from pathlib import Path
from typing import Any

from fcmi.data.download import obtain
from fcmi.errors import FcmiError
from fcmi.files import atomic, file_checksum

HUB_PREFIX = "hf:"


def is_local(source: str) -> bool:
    return source != "torchvision" and not source.startswith(HUB_PREFIX)


def prepare_weights(
    network: str, source: str, data_dir: Path, mirror: str | None, output: Path
) -> None:
    """Check that the weights fit `network`, and save all but the head as safetensors."""
    from safetensors.torch import save
    from torchvision.models import get_model

    state = _load(_locate(network, source, data_dir.expanduser(), mirror))
    body = {name: t.contiguous() for name, t in state.items() if not name.startswith("fc.")}
    model = get_model(network)
    try:
        model.load_state_dict(body | model.fc.state_dict(prefix="fc."))
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise FcmiError(f"the weights {source} do not fit {network}: {cause}") from error
    with atomic(output) as temporary:
        temporary.write_bytes(save(body))


def _locate(network: str, source: str, data_dir: Path, mirror: str | None) -> Path:
    if is_local(source):
        return Path(source).expanduser()
    if source == "torchvision":
        from torchvision.models import get_model_weights

        url = get_model_weights(network)["IMAGENET1K_V1"].url
        name = url.rpartition("/")[2]
        digest = Path(name).stem.rpartition("-")[2]  # The name ends in the SHA-256's first digits.
        url = f"{mirror.rstrip('/')}/{name}" if mirror else url
        return obtain([data_dir / name], url, lambda path: file_checksum(path).startswith(digest))
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source.removeprefix(HUB_PREFIX), "model.safetensors"))
    except Exception as error:
        raise FcmiError(
            f"cannot get model.safetensors of {source}: {error}. "
            "Get it some other way and set `weights` to its path."
        ) from error


def _load(path: Path) -> dict[str, Any]:
    """A .pth file goes through torch's tensors-only loader, which runs no code from it."""
    import torch
    from safetensors.torch import load_file

    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:
        raise FcmiError(f"{path} is not a state dict of plain tensors: {error}") from error

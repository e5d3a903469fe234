"""Obtain the files of a Hugging Face model."""

from pathlib import Path

from fcmi.data.settings import Embedding
from fcmi.pretrained.models import copy_model
from fcmi.workflow.keyed import is_usable


def main(embedding: Embedding, output: Path) -> None:
    if not is_usable(output):
        copy_model(embedding.model, output)

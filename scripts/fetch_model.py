"""Obtain the files of a Hugging Face model."""

from pathlib import Path

from fcmi.data.settings import Embedding
from fcmi.pretrained.models import copy_model
from fcmi.workflow.jobs.entry import run


def main(embedding: Embedding, output: Path) -> None:
    copy_model(embedding.model, output)


run(main)

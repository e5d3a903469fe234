"""Obtain the files of a Hugging Face model."""

import shutil
from pathlib import Path

from fcmi.data.settings import Embedding
from fcmi.pretrained.hub import COMMIT_FILE, fetch_model
from fcmi.workflow.jobs.entry import run


def main(embedding: Embedding, output: Path) -> None:
    folder = fetch_model(embedding.model)
    shutil.copytree(folder, output, dirs_exist_ok=True)  # Compute nodes may not see the cache.
    (output / COMMIT_FILE).write_text(folder.name)


run(main)

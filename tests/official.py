"""Small files in the layout of the official data sets."""

import hashlib
import io
import pickle
import tarfile
from dataclasses import replace

import numpy as np


def md5(content):
    return hashlib.md5(content).hexdigest()


def random_pixels(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def small_cifar(official, extra=None, pixels=random_pixels):
    """Two pictures a batch, in the official archive's layout."""
    *names, meta = official.members
    rows = pixels(len(names), 2, 3072)
    members = {
        name: {"data": x, official.labels_key: [1, 0], "more": extra}
        for name, x in zip(names, rows, strict=True)
    }
    members |= {meta: {official.names_key: ["cat", "dog"]}, "test_batch": {}}
    members = {name: pickle.dumps(content, protocol=4) for name, content in members.items()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in sorted(members, reverse=True):
            entry = tarfile.TarInfo(f"{official.folder}/{name}")
            entry.size = len(members[name])
            archive.addfile(entry, io.BytesIO(members[name]))
    checksums = {name: md5(members[name]) for name in official.members}
    return replace(official, md5=md5(packed.getvalue()), members=checksums), packed.getvalue(), rows


def tiny_model(kind, folder):
    """A Hugging Face model for images or text, with weights from no random generator."""
    import torch
    import transformers as hf

    if kind == "images":
        model = hf.ResNetModel(hf.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1]))
        hf.ConvNextImageProcessor(size={"shortest_edge": 8}).save_pretrained(folder)
    else:
        sizes = {"hidden_size": 4, "num_attention_heads": 1, "intermediate_size": 4}
        model = hf.BertModel(hf.BertConfig(vocab_size=8, num_hidden_layers=1, **sizes))
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c"]
        hf.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(
            folder
        )
    for offset, parameter in enumerate(model.parameters()):
        steps = torch.arange(parameter.numel(), dtype=torch.float64)
        parameter.data = (steps**2 + offset).sin().float().view_as(parameter)
    model.save_pretrained(folder)

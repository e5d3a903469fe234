"""Pretrained weights and embeddings, against transformers' own models."""

import numpy as np
import pytest
import torch
import transformers as hf
import xarray as xr
from safetensors.torch import load_file, save_file
from sklearn.naive_bayes import GaussianNB

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.data.settings import Location
from fcmi.learners.torch.networks import resnet
from fcmi.pretrained.models import fetch_model
from fcmi.pretrained.weights import Weights, prepare_weights
from loops import measure
from official import random_pixels
from project import STORE, TOY, job_counts

PICTURES, LABELS = random_pixels(24, 3, 32, 32), np.arange(24) % 2
SENTENCES = "sentence-transformers/all-MiniLM-L6-v2"


def prepared(network, source, folder):
    prepare_weights(Weights(network=network, source=str(source)), Location(), folder / "out")
    return resnet(network, str(folder / "out"), 2).eval()


@pytest.mark.parametrize("depth", [18, 50])
def test_loaded_weights_give_the_features_of_transformers_own_model(hub, tmp_path, depth):
    ours = prepared(f"resnet{depth}", f"hf:microsoft/resnet-{depth}", tmp_path)
    ours.fc, x = torch.nn.Identity(), torch.tensor(random_pixels(2, 3, 96, 96)) / 64 - 2
    theirs = hf.ResNetModel.from_pretrained(f"microsoft/resnet-{depth}").eval()
    torch.testing.assert_close(ours(x), theirs(x).pooler_output.flatten(1), atol=1e-4, rtol=0)


@pytest.mark.slow
def test_measure_takes_weights_and_a_file_that_does_not_fit_is_refused(tmp_path):
    config = hf.ResNetConfig(depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic")
    hf.ResNetForImageClassification(config).save_pretrained(tmp_path)
    file, learner = tmp_path / "model.safetensors", {"network": "resnet18", "epochs": 1}
    options = {"n": 3, "masks": 2, "loss": "brier"}
    loaded = measure(learner | {"weights": str(file)}, PICTURES, LABELS, **options)
    assert not loaded.equals(measure(learner, PICTURES, LABELS, **options))
    state = load_file(file)
    for changed in ({**state, "resnet.extra": torch.ones(1)}, dict(list(state.items())[:-9])):
        save_file(changed, tmp_path / "odd.safetensors")
        with pytest.raises(FcmiError, match="do not fit resnet18"):
            measure(learner | {"weights": str(tmp_path / "odd.safetensors")}, PICTURES, LABELS)


@pytest.mark.parametrize("name", ["microsoft/resnet-18", "facebook/dinov2-small"])
def test_image_features_are_those_of_the_models_own_pipeline(hub, name):
    inputs = hf.AutoImageProcessor.from_pretrained(name)(list(PICTURES[:2]), return_tensors="pt")
    expected = hf.AutoModel.from_pretrained(name)(**inputs).pooler_output.flatten(1).detach()
    found = fcmi.embed(PICTURES[:2], f"hf:{name}", progress=False)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert fcmi.embed(PICTURES[:2, :1], f"hf:{name}", size=56, progress=False).shape == found.shape


def test_a_sentences_features_are_its_normalised_mean_whatever_its_batch(hub):
    texts = ["A short one.", "A good deal longer than the one before it. " * 80]
    folder = fetch_model(f"hf:{SENTENCES}")
    tokens = hf.AutoTokenizer.from_pretrained(folder)(texts[0], return_tensors="pt")
    mean = hf.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state[0].mean(0).detach()
    found = fcmi.embed(texts, f"hf:{SENTENCES}", progress=False)
    np.testing.assert_allclose(found[0], mean / mean.norm(), atol=1e-5)


@pytest.mark.snakemake
def test_features_are_made_once_for_all_learners_sizes_and_label_noise(hub, project):
    np.savez(project / "toy.npz", x=PICTURES, y=LABELS)
    embed = {"model": "hf:microsoft/resnet-18", "size": 32}
    toy = TOY | {"data": TOY["data"] | {"embed": embed}, "masks": 3}
    project.config = {
        "experiments": {"toy": toy | {"learner": {"estimator": "sklearn.naive_bayes.GaussianNB"}}}
    }
    assert job_counts(project.run(STORE, "results/embedded/toy.npz"))["embed"] == 1
    features = np.load(project / "results/embedded/toy.npz")["x"]
    np.testing.assert_allclose(features, fcmi.embed(PICTURES, embed["model"], size=32), atol=1e-4)
    xr.testing.assert_equal(project.store(), measure(GaussianNB(), features, LABELS, n=8))
    assert len(project.store().embedding_commit) == 40
    other = {"n": [5], "learner": {"linear": {}}, "data": {"label_noise": 0.2}}
    assert not {"embed", "model"} & project.jobs("results/stores/toy/n5.nc", **other).keys()


def test_another_model_revision_or_setting_has_other_features_and_runs(project, plan):
    def keys(embed):
        toy = TOY | {"data": TOY["data"] | {"embed": embed}}
        variant = plan(experiments={"toy": toy}).points["toy"][0].variant
        return variant.model_key, variant.features_key, variant.run_key

    np.savez(project / "toy.npz", x=PICTURES, y=LABELS)
    found = [*map(keys, ("hf:a/b", "hf:a/c", "hf:a/b@main", {"model": "hf:a/b", "size": 8}))]
    assert [len(set(of_kind)) for of_kind in zip(*found, strict=True)] == [3, 4, 4]

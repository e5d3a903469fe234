"""What each part that decides a run gives, at the revision that tests/data/golden.json records.

After raising a revision or adding a case, record the results with `python tests/golden.py`. Whole
numbers are compared exactly. Training is in float64 and compared to four digits, as the first
weights are drawn in float32, which processors round differently.
"""

import gzip
import hashlib
import json
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from safetensors.numpy import load_file
from safetensors.torch import save_file
from torch import nn
from torchvision.models import resnet18

import fcmi
from fcmi.base.files import read_arrays
from fcmi.data import builtin
from fcmi.data.pool import LabelNoise, Pool, add_label_noise, keep_classes
from fcmi.data.settings import Clusters, DrawSettings, Embedding, Location
from fcmi.data.supersamples import Supersamples, gaussian
from fcmi.learners import KINDS
from fcmi.learners.base import Learner, Outcome, Task
from fcmi.learners.reproducibility import Seeding, batch_order, probe_order, seeded
from fcmi.learners.runner import Runner
from fcmi.pretrained.embedding import features_of
from fcmi.pretrained.weights import Weights, prepare_weights
from fcmi.runs.keys import REVISIONS
from fcmi.workflow.jobs import masks as masks_job
from fcmi.workflow.jobs import supersamples as supersamples_job
from official import small_cifar, tiny_model
from stock import make_learner

RECORD = Path(__file__).parent / "data/golden.json"
TORCH = {"batch_size": 4, "epochs": 2, "precision": "float64"}
SGD = TORCH | {"optimizer": "sgd", "lr": 0.01, "momentum": 0.5, "weight_decay": 0.1}
SGLD = TORCH | {"optimizer": "sgld", "sgld": {"period": 2, "track_every": 1, "track_examples": 4}}


def pattern(*shape):
    """Bytes that look random, from whole-number arithmetic alone."""
    index = np.arange(np.prod(shape), dtype=np.uint64)
    return ((index**2 * 7919 + index * 104729) % 65521 % 256).astype(np.uint8).reshape(shape)


def of_idx(folder):
    files = {
        builtin.IDX_IMAGES: bytes(16) + pattern(3, 784).tobytes(),
        builtin.IDX_LABELS: bytes(8) + b"\4\1\2",
    }
    for name, content in files.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
    images, labels = (hashlib.md5(content).hexdigest() for content in files.values())
    readers = [
        replace(r, images_md5=images, labels_md5=labels) for r in (builtin.MNIST, builtin.FASHION)
    ]
    return [read(folder, None).checksum() for read in readers]


def of_mnist_5k(folder):
    return [builtin.mnist_5k(folder, None).checksum()]


def of_cifar(folder):
    for official in (builtin.CIFAR10, builtin.CIFAR100):
        read, archive, _ = small_cifar(official, pixels=pattern)
        (folder / read.archive).write_bytes(archive)
        yield read(folder, None).checksum()


def of_gaussian(folder):
    data = gaussian(Clusters(classes=3, separation=2), n=3, seed=5, numbers=[0, 2])
    return data.x[:, :2], data.y


def of_selection(folder):
    pool = Pool(pattern(40, 2), np.arange(40) % 4, np.array(list("abcd")), np.arange(40))
    noises = LabelNoise(rate=0.4, seed=3), LabelNoise(rate=0.8, seed=3, from_all_classes=True)
    return keep_classes(pool, ["d", "a"]).checksum(), *(add_label_noise(pool, n).y for n in noises)


def of_draws(folder):
    drawn = fcmi.draw(50, n=6, supersamples=2, masks=3, seed=7)
    yield from (drawn["example"], drawn["mask"])
    Pool(pattern(50, 1), np.arange(50) % 2, np.array(["a", "b"]), np.arange(50)).write(folder / "a")
    settings = DrawSettings(seed=7)
    masks_job.main(settings.seed, 6, "1-2", "3-4", folder / "b")
    yield read_arrays(folder / "b")["mask"]
    supersamples_job.main(folder / "a", None, settings, 6, "1-2", folder / "b")
    yield read_arrays(folder / "b")["x"]


def of_seeding(folder):
    def constant(x_train, y_train, x, seed):
        return np.zeros(len(x))

    for seeding in ("per_run", "fixed"):
        sizes = {"n": 3, "supersamples": 2, "masks": 2, "seed": 7, "progress": False}
        yield fcmi.measure(constant, pattern(8), np.arange(8) % 2, seeding=seeding, **sizes)["seed"]
    with seeded(3):
        yield [np.random.randint(99), torch.randint(99, ()).item()]  # noqa: NPY002
    yield batch_order(3).permutation(9), probe_order(3).permutation(9)


def of_runner(folder):
    class Echo(Learner):
        together = 2

        def __call__(self, task):
            seen.extend([task.x, task.rows, task.y, task.runs])
            return Outcome(np.tile(task.x[:, 0] % 3, (len(task.runs), 1, 1)))

    seen = []
    runner = Runner("", Echo(), "labels", Seeding(0))
    data = Supersamples(pattern(6, 1), pattern(6) % 3, np.ones((1, 3, 2), int), 3)
    parts = runner.train(data, pattern(3, 3) % 2, 1, [0, 4, 5])
    records = np.concatenate(list(parts))
    yield from (*seen, *(records[name] for name in ("supersample", "run", "mask", "output")))
    scoring = Runner("", make_learner({"function": leaning}), "labels", Seeding(0), scores=True)
    yield next(scoring.train(data, pattern(1, 3) % 2, 0, [0]))["score"]


def leaning(x_train, y_train, x, seed):
    return np.tile([0, 0.25, 0.75], (len(x), 1))


def resnet_weights(folder):
    """Each tensor has values of its own, and none comes from a random generator."""
    state = resnet18().state_dict()
    for index, tensor in enumerate(state.values()):
        values = np.roll(pattern(tensor.numel()), index).reshape(tensor.shape) / 255
        tensor.copy_(torch.tensor((values - 0.5) / 20 if tensor.ndim > 1 else values + 0.5))
    save_file(state, folder / "given.safetensors")
    source = Weights(network="resnet18", source=str(folder / "given.safetensors"))
    prepare_weights(source, Location(), folder / "prepared.safetensors")
    return folder / "prepared.safetensors"


def of_weights(folder):
    tensors = sorted(load_file(resnet_weights(folder)).items())
    yield hashlib.sha256(b"".join(n.encode() + t.tobytes() for n, t in tensors)).hexdigest()
    with mock.patch("fcmi.pretrained.weights.obtain", side_effect=LookupError) as obtain:
        for network in ("resnet18", "resnet50"):
            with suppress(LookupError):
                prepare_weights(Weights(network=network, source="torchvision"), Location(), folder)
            yield obtain.call_args.args[1]
    with mock.patch(
        "huggingface_hub.hf_hub_download", return_value=folder / "given.safetensors"
    ) as hub:
        prepare_weights(Weights(network="resnet18", source="hf:a/b@c"), Location(), folder / "out")
        yield *hub.call_args.args, hub.call_args.kwargs["revision"]


def of_embedding(folder):
    for kind, x in (("images", pattern(3, 1, 8, 8)), ("text", ["a b", "c a b b"])):
        tiny_model(kind, folder / kind)
        embedding = Embedding(model="hf:a/b", size=16 if kind == "images" else None)
        yield 3 + features_of(x, embedding, folder / kind, "cpu", progress=False)


def outputs(settings, shape, output="probabilities", copies=1, weighted=False, **machine):
    rows = 2 * np.arange(6) + pattern(copies, 6) % 2
    y = rows / 7 if output == "values" else rows % 3
    classes = 1 if output == "values" else 3
    task = Task(pattern(12, *shape), rows, y, range(3, 3 + copies), range(copies), classes, output)
    task = replace(task, sample_weight=rows / 5) if weighted else task
    outcome = make_learner(settings, **machine)(task)
    found = np.ravel(outcome.outputs[:, :, :4])
    return np.append(found, outcome.sgld_sum) if "sgld" in settings else found


def of_network(folder):
    cnn = {"network": "cnn", "mean": [0.4], "std": [0.2]}
    yield outputs(cnn | TORCH | {"predict_every": 1}, (1, 28, 28))
    yield outputs(cnn | SGD | {"width": 2}, (1, 28, 28), copies=2)
    yield outputs(cnn | SGLD, (1, 28, 28))
    resnet = SGD | {"network": "resnet18", "lr": 1e-4, "epochs": 1, "augment": True, "resize": 40}
    yield outputs(resnet, (3, 8, 8), weights=str(resnet_weights(folder)))


def perceptron(num_classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(48, 5), nn.Dropout(), nn.Linear(5, num_classes))


def of_module(folder):
    published = SGLD | {"sgld": SGLD["sgld"] | {"noise": "published"}}
    for settings in (TORCH | {"weight_decay": 0.1}, SGD | {"augment": True}, SGLD, published):
        yield outputs({"module": perceptron} | settings, (3, 4, 4))
    yield outputs({"module": perceptron} | SGD, (3, 4, 4), "values")
    tuned = {"optimizer": "adamw", "weight_decay": 0.5, "lr": 0.05, "label_smoothing": 0.2}
    for schedule in ("linear", "cosine"):
        options = {"schedule": schedule, "warmup": 2, "freeze": ["1"], "transform": torch.sin}
        yield outputs({"module": perceptron} | TORCH | tuned | options, (3, 4, 4))
    yield outputs({"module": perceptron} | SGD, (3, 4, 4), weighted=True)


def of_estimator(folder):
    steps = [
        ["project", {"estimator": "sklearn.kernel_approximation.RBFSampler"}],
        ["fit", {"estimator": "sklearn.dummy.DummyClassifier", "params": {"strategy": "uniform"}}],
    ]
    yield outputs(
        {"estimator": "sklearn.pipeline.Pipeline", "params": {"steps": steps}}, (2,), "labels"
    )
    yield outputs(
        {"estimator": "sklearn.naive_bayes.MultinomialNB", "params": {"alpha": 999}}, (2, 2)
    )
    yield outputs({"estimator": "sklearn.linear_model.Ridge"}, (2,), "values")
    grid = {"estimator": {"estimator": "sklearn.pipeline.Pipeline", "params": {"steps": steps}}}
    grid |= {"param_grid": {"fit": [steps[1][1]]}, "cv": [[[0, 1, 2], [3, 4, 5]]]}
    search = {"estimator": "sklearn.model_selection.GridSearchCV", "params": grid}
    yield outputs(search, (2,), "labels")


def of_function(folder):
    def mixture(x_train, y_train, x, seed, shift):
        noise = np.random.random(len(x))  # noqa: NPY002
        return x[:, 0] + x_train[:, 1] @ y_train + seed + shift + noise

    return [outputs({"function": mixture, "params": {"shift": 2}}, (2,), "values")]


def of_linear(folder):
    return [outputs({"linear": {"lr": 1e-5, "steps": 9, "stop_at": 0.6}}, (2,), copies=2)]


def revisions():
    """Each part's declared revision, and where it is declared."""
    found = {part: (number, "scripts/fcmi/revisions.py") for part, number in REVISIONS.items()}
    return found | {key: (kind.revision, kind.__name__) for key, kind in KINDS.items()}


def results(part):
    with tempfile.TemporaryDirectory() as folder:
        return [np.ravel(item).tolist() for item in globals()[f"of_{part}"](Path(folder))]


def agree(found, recorded):
    def same(ours, theirs):
        if len(ours) != len(theirs) or not isinstance(theirs[0], float):
            return ours == theirs
        return np.allclose(ours, theirs, rtol=2e-4, atol=1e-9)

    return len(found) == len(recorded) and all(map(same, found, recorded))


if __name__ == "__main__":
    golden = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for name, (revision, _) in revisions().items():
        old, found = golden.get(name, {}), results(name)
        kept = old["results"] if old.get("revision") == revision else []
        if len(found) > len(kept):  # At one revision, cases may be added but never changed.
            golden[name] = {"revision": revision, "results": kept + found[len(kept) :]}
            print(f"Recorded {name} at revision {revision}")
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in golden.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")

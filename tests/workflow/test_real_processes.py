"""What a fork would hide, as it has imported everything already. `make newest` runs these too."""

import sys

from project import ROOT, STORE, run

LOADER = """
import torch

class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return int(open("answer.txt").read())

def learn(x_train, y_train, x, seed):
    (answer,) = torch.utils.data.DataLoader(Rows(), num_workers=1)
    return answer.repeat(len(x))
"""
WITHOUT_HOOKS = """
import builtins, os, sys
import numpy as np
import fcmi
from fcmi.learners.linear import LinearSettings

def hooks():
    ours = [finder for finder in sys.meta_path if type(finder).__module__.startswith("fcmi")]
    return ours, builtins.__import__, type(os.environ)

before, seen, build = hooks(), [], LinearSettings.build
LinearSettings.build = lambda *given: seen.append(hooks()) or build(*given)
sys.addaudithook(lambda event, _: event == "sys.addaudithook" and seen.append(event))
x = np.arange(40.0)[:, None]
fcmi.measure({"linear": {}}, x, x[:, 0] > 20, n=4, masks=2, supersamples=1, cache="runs")
assert seen and all(each == before for each in seen), seen
"""


def test_a_small_fig1a(project):
    tiny = {"n": 10, "supersamples": 1, "masks": 2, "learner": {"epochs": 1}}
    project.config = {"experiments": {"mnist": tiny}}
    run(project.command("figures/fig1a.pdf", real=True), project.folder)
    assert (project / "figures/fig1a.pdf").read_bytes().startswith(b"%PDF")


def test_a_users_learner_with_a_data_loaders_worker(project):
    (project / "mine.py").write_text(LOADER)
    command = project.command(STORE, real=True, learner={"function": "mine.py:learn"}, masks=2)
    for answer in (0, 1):
        (project / "answer.txt").write_text(str(answer))
        run(command, project.folder)
        assert (project.store()["prediction"] == answer).all()


def test_a_built_in_learner_installs_no_hook(tmp_path):
    run([sys.executable, "-c", WITHOUT_HOOKS], tmp_path)


def test_make_turns_an_older_python_away_before_it_creates_anything(tmp_path):
    old = tmp_path / "old/sitecustomize.py"
    old.parent.mkdir()
    old.write_text("import sys\nsys.version_info, sys.version = (3, 10, 0), '3.10.0 (main)'")
    for name in ("Makefile", "envs", "pyproject.toml"):
        (tmp_path / name).symlink_to(ROOT / name)
    output = run(["make", "fig1a", f"PYTHON=PYTHONPATH=old {sys.executable}"], tmp_path, fails=True)
    assert "fcmi needs Python 3.11 or later, not 3.10.0." in output
    assert not (tmp_path / ".venv").exists()

"""After any sequence of ordinary actions, a figure's numbers are those of a build from nothing."""

import os
import random
import shutil
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest

from project import STORE, Project, toy_data

FIGURE = "figures/toy.csv"
LEARNER = """
import sys

SEEN = set()

def learn(x_train, y_train, x, seed, column):
    shift = float(open("shift.txt").read()) + OFFSET
    if "jobs/train.py" in sys.argv and seed not in SEEN:  # Checks train a run again on purpose.
        SEEN.add(seed)
        with open("../trained.txt", "a") as log:
            print(seed, column, OFFSET, shift, x[0].tolist(), file=log)
    return (x[:, column] > shift + x_train[:, column].mean()).astype(int)
"""


@dataclass(frozen=True)
class State:
    column: int = 0
    data: int = 0
    offset: float = 0.0
    shift: float = 0.0
    masks: int = 3

    def write(self, project):
        x, y = toy_data()
        np.savez(project / "toy.npz", x=np.roll(x, self.data, axis=1), y=y)
        (project / "mine.py").write_text(LEARNER.replace("OFFSET", str(self.offset)))
        (project / "shift.txt").write_text(str(self.shift))
        learner = {"function": "mine.py:learn", "params": {"column": self.column}}
        toy = {"data": {"path": "toy.npz"}, "learner": learner, "n": [8], "supersamples": 1}
        project.config = {
            "experiments": {"toy": toy | {"masks": self.masks, "masks_per_job": 3}},
            "figures": {"toy": {"experiment": "toy", "curves": ["train_error", "test_error"]}},
        }


class Walk:
    """Each method without an underscore is an action."""

    def __init__(self, folder, seed):
        self.project, self.random, self.states = Project(folder), random.Random(seed), [State()]
        self.states[-1].write(self.project)

    def _change(self, **changes):
        self.states.append(replace(self.states[-1], **changes))
        self.states[-1].write(self.project)

    def edit_a_param(self):
        self._change(column=1 - self.states[-1].column)

    def edit_the_data(self):
        self._change(data=1 - self.states[-1].data)

    def edit_the_code(self):
        self._change(offset=0.4 - self.states[-1].offset)

    def edit_what_it_reads(self):
        self._change(shift=-0.7 - self.states[-1].shift)

    def revert(self):
        self._change(**vars(self.random.choice(self.states)))

    def add_masks(self):
        self._change(masks=self.states[-1].masks + 2)

    def build_only_the_store(self):
        self.project.run(STORE)

    def delete_snakemakes_folder(self):
        shutil.rmtree(self.project / ".snakemake", ignore_errors=True)

    def delete_a_folder_of_results(self):
        folders = sorted(f for f in self.project.folder.glob("results/*") if f.name != "runs")
        for folder in self.random.sample(folders, min(2, len(folders))):
            shutil.rmtree(folder)

    def copy_without_times(self):
        old = self.project.folder
        self.project.folder = old.with_name(f"{old.name}+")
        shutil.copytree(old, self.project.folder, symlinks=True)
        for file in sorted(f for f in self.project.folder.rglob("*") if f.is_file()):
            os.utime(file, 2 * (1.6e9 + self.random.random() * 1e3,))


ACTIONS = sorted(name for name in vars(Walk) if not name.startswith("_"))
SEEDS = int(os.environ.get("FCMI_TEST_WALKS", 2))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_walk(tmp_path, seed):
    """Several actions may come between two builds, as only then can a partial build mislead."""
    walk, expected, done = Walk(tmp_path / "walk", seed), {}, []
    (tmp_path / "fresh").mkdir()
    actions = walk.random.sample(ACTIONS * 2, 2 * len(ACTIONS))
    while actions:
        for _ in range(min(walk.random.randint(1, 4) if done else 0, len(actions))):
            done.append(actions.pop())
            getattr(walk, done[-1])()
        walk.project.run(FIGURE)
        done.append("build")
        assert walk.project.jobs(FIGURE) == {}, done
        if (state := walk.states[-1]) not in expected:
            state.write(fresh := Project(tmp_path / "fresh" / str(len(expected))))
            fresh.run(FIGURE)
            expected[state] = (fresh / FIGURE).read_text()
        assert (walk.project / FIGURE).read_text() == expected[state], done
        assert set(Counter((tmp_path / "trained.txt").read_text().splitlines()).values()) == {1}
    assert len(set(expected.values())) > 2
    assert not (walk.project / "results/set_aside").exists()

"""The commands that read stores."""

import sys
from pathlib import Path

import pytest

import fcmi
from fcmi import cli
from samples import random_store


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    store = random_store(0, (2, 4, 5))
    example = [[[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]] * 2
    fcmi.write_store(store.assign(example=(store["label"].dims, example)), "a.nc")
    (tmp_path / "mine.py").write_text("def half(s):\n    return s.test_error / 2\n")
    (tmp_path / "rows.csv").write_text("Site;y\n" + "north;0\n=south;1\n" * 5)

    def run(typed):
        monkeypatch.setattr(sys, "argv", ["fcmi", *typed.split()])
        cli.main()
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("summary a.nc", "Verdict"),
        ("compare a.nc a.nc --only gap", "0.0000"),
        ("compare a.nc a.nc --only gap --no-same-rows", "different data"),
        ("bounds a.nc --corrected --only fcmi", "not corrected: it needs predictions"),
        ("bounds a.nc --only gap --own mine.py:half", "half "),
        ("bounds a.nc --latex gap fast_rate:pooled", "Fast rate (pooled, plug-in)"),
        ("subgroups a.nc", "test_error"),
        ("subgroups a.nc --by site --data rows.csv --csv", "\n'=south,5,"),
    ],
)
@pytest.mark.slow
def test_the_commands(command, typed, printed):
    assert printed in command(typed)


def test_two_own_bounds_of_one_name_are_refused(monkeypatch):
    store = str(Path(__file__).parents[1] / "data/format1.nc")
    monkeypatch.setattr("sys.argv", ["fcmi", "bounds", store, "--own", "a.py:f", "b.py:f"])
    with pytest.raises(SystemExit, match="two bounds are named 'f'"):
        cli.main()

"""The reference pages agree with the code, and the README's example prints what it shows."""

import inspect
import re

import pytest

import fcmi
from fcmi.cli import _parser
from given_models import forest
from project import ROOT


def test_the_python_page_has_every_signature():
    expected = set()
    for name in fcmi.__all__:
        if inspect.isfunction(function := getattr(fcmi, name)):
            given = inspect.signature(function).parameters.values()
            bare = inspect.Signature([p.replace(annotation=p.empty) for p in given])
            expected.add(f"{name}{bare}")
    assert (
        set(re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/python.md").read_text(), re.M)) == expected
    )


def test_the_command_page_has_every_flag():
    _, *parts = re.split(r"^## fcmi (\w+)$", (ROOT / "docs/commands.md").read_text(), flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    commands = _parser()._subparsers._group_actions[0].choices
    assert sections.keys() == commands.keys()
    for name in commands.keys() - {"run", "plan"}:
        flags = set(commands[name]._option_string_actions) - {"-h", "--help"}
        assert set(re.findall(r"`(--[\w-]+)", sections[name])) == flags


@pytest.mark.slow
def test_the_readmes_examples(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, data, _ = forest()
    of_a_model, code, shown = re.findall(
        r"```(?:python|text)\n(.*?)```", (ROOT / "README.md").read_text(), re.S
    )
    names = "model", "x_train", "y_train", "x_test", "y_test"
    exec(of_a_model, dict(zip(names, [model, *data], strict=True)))
    assert "did better than guessing" in (tmp_path / "report.html").read_text()
    exec(code, {})
    assert capsys.readouterr().out == shown

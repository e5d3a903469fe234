"""The report, as a real browser shows it."""

import sys
from functools import cache

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge

import fcmi
from browser import opened
from fcmi import cli
from given_models import KINDS, audited

X, CULTIVAR = load_wine(return_X_y=True)
NAMES = ["<b>&", "</table><img src=//localhost/a>", "{{ 7 }}$x$"]
Y, MEMBERS = np.array(NAMES)[CULTIVAR], np.arange(178) % 4 > 0
SIZES = {"n": 89, "supersamples": 1, "masks": 10, "progress": False}


@cache
def leaky():
    return fcmi.measure(ExtraTreesClassifier(10), X, Y, scores=True, **SIZES)


@pytest.fixture
def text(tmp_path):
    def of(store, **options):
        fcmi.report(store, tmp_path / "page.html", **options)
        return " ".join((tmp_path / "page.html").read_text().split())

    return of


def assert_shows(page, expected):
    """Each named number on the page is as expected, to its digits. It returns their names."""
    shown = page.eval_on_selector_all(
        "[data-name]", "all => all.map(e => [e.dataset.name, e.innerText])"
    )
    for name, number in shown:
        digits, scale = len(number.rstrip("%").partition(".")[2]), 100 if "%" in number else 1
        assert abs(float(number.rstrip("%")) - scale * expected[name]) < 10**-digits, name
    return {name for name, _ in shown}


@pytest.mark.slow
def test_a_browser_shows_the_numbers_of_summary_and_audit_and_asks_for_nothing(tmp_path):
    fcmi.report(leaky(), file := tmp_path / "page.html", title="<i>Wine", delta=1e-5)
    summary, audit = fcmi.summary(leaky()), fcmi.audit(leaky(), delta=1e-5)
    expected = audit.as_columns() | {"guarantee": summary.guarantee}
    expected |= fcmi.study([leaky().drop_vars("score")]).iloc[0].to_dict()
    expected["baseline"] = 1 - 71 / 178
    with opened(file, 375) as (page, asked):
        shown = assert_shows(page, expected)
        assert {"test_error", "guarantee", "gap_low", "bound", "auc", "tpr_1", "mu"} <= shown
        assert page.locator("#subgroups tbody th").all_inner_texts() == sorted(NAMES)
        assert page.locator("h1").inner_text() == "<i>Wine" and not page.locator("script").count()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert [url for url in asked if not url.startswith("data:")] == [file.as_uri()]


@pytest.mark.slow
def test_the_sentences_follow_the_numbers(text):
    page = text(leaky())
    assert "so they do better" in page and "did better than guessing" in page
    page = text(fcmi.measure(DummyClassifier(strategy="stratified"), X, Y, scores=True, **SIZES))
    assert "they do better" not in page and "cannot tell the attack from guessing" in page


def test_without_scores_it_says_how_to_get_the_audit(text):
    page = text(leaky().drop_vars("score"))
    assert "scores=True" in page and "AUC" not in page


def test_a_regression_has_the_baseline_of_a_constant(text):
    x, y = load_diabetes(return_X_y=True)
    options = SIZES | {"n": 221, "loss": {"name": "absolute", "scale": 300}}
    store = fcmi.measure(Ridge(0.1), x, y, **options)
    constant = DummyRegressor(strategy="median").fit(x, y).predict(x)
    assert store["loss"].attrs["baseline"] == pytest.approx(abs(constant - y).mean() / 300)
    assert "same typical answer" in text(store)


def test_it_names_no_group_or_path_unless_asked(text, tmp_path):
    groups = [f"patient{k // 2}" for k in range(178)]
    store = fcmi.measure(
        ExtraTreesClassifier(5), X, Y, groups=groups, scores=True, **SIZES | {"n": 8}
    )
    page = text(store, by=dict(zip(groups, groups, strict=True)))
    assert "patient" not in page and str(tmp_path) not in page
    assert text(store, exposed=3).count("patient") == 3


def test_it_names_no_class_of_four(text):
    x = np.random.default_rng(0).normal(size=(600, 5))
    y = np.where(np.arange(600) < 4, "rare", np.where(x[:, 0] > 0, "well", "ill"))
    store = fcmi.measure(ExtraTreesClassifier(10), x, y, scores=True, **SIZES | {"n": 300})
    page = text(store, exposed=600)
    assert "rare" not in page and "binary_js" not in page and "balanced error" in page


def test_a_page_is_html(tmp_path):
    with pytest.raises(fcmi.FcmiError, match=r"page.pdf must end in .html"):
        fcmi.report(leaky(), tmp_path / "page.pdf")


@pytest.mark.slow
def test_a_browser_shows_the_numbers_of_each_kind_of_given_model(tmp_path):
    with opened(None, 375) as (page, _):
        for kind in KINDS:
            found = audited(kind)
            fcmi.report(found, file := tmp_path / "page.html")
            expected = found.as_columns() | {
                f"model_{measure}_{column}".removesuffix("_value"): value
                for (measure, column), value in found.quality.stack().items()
            }
            page.goto(file.as_uri())
            shown = assert_shows(page, expected)
            assert {"auc", "auc_low", f"model_{found.quality.index[0]}_high"} <= shown, kind
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
            before, _, after = page.inner_text("body").partition("What was run")
            assert "reference model" in after and "reference" not in before
            assert ("confidence in" in after) == (kind not in ("regression", "no labels"))


def test_a_models_page_has_its_error_in_each_subgroup(text):
    found = audited("forest")
    page = text(found)
    for error in found.subgroups["error"]:
        assert f"<td><span>{error:.1%}</span>" in page
    with pytest.raises(fcmi.FcmiError, match=r"to fcmi\.audit_model"):
        text(found, by="label")


def test_a_target_predicts_once_and_its_undrawn_rows_are_named(text):
    model, calls = ExtraTreesClassifier(10, random_state=0).fit(X[MEMBERS], Y[MEMBERS]), []
    store = fcmi.measure(ExtraTreesClassifier(10), X, Y, scores=True, **SIZES | {"n": 70})
    target = lambda x: calls.append(1) or model.predict_proba(x)  # noqa: E731
    page = text(store, target=target, members=MEMBERS, x=X, y=Y, by=X[:, 0] > 13)
    assert calls == [1] and "that were audited and that it never saw" in page


def test_it_replaces_only_a_report(text, tmp_path):
    (tmp_path / "page.html").write_text("mine")
    with pytest.raises(fcmi.FcmiError, match="did not make it"):
        text(leaky())


@pytest.mark.slow
def test_the_commands_take_a_target_as_files(tmp_path, monkeypatch, capsys, text):
    monkeypatch.chdir(tmp_path)
    model = ExtraTreesClassifier(10).fit(X[MEMBERS], Y[MEMBERS])
    fcmi.write_store(leaky(), "s.nc")
    np.save("p.npy", model.predict_proba(X))
    np.save("m.npy", MEMBERS)
    np.save("pickle.npy", np.array([model]))

    def command(typed, target="p.npy"):
        monkeypatch.setattr(sys, "argv", f"fcmi {typed} --target {target} --members m.npy".split())
        cli.main()
        return capsys.readouterr().out

    given = {"target": model.predict_proba(X), "members": MEMBERS}
    found = fcmi.audit(leaky(), **given)
    assert found.auc == fcmi.audit(leaky(), target=model, members=MEMBERS, x=X, y=Y).auc
    for _ in range(2):
        assert command("audit s.nc --examples e.csv") == f"{found}\n"
    assert "auc" in command("subgroups s.nc") and command("report s.nc a.html")
    assert " ".join((tmp_path / "a.html").read_text().split()) == text(leaky(), **given)
    assert f'data-name="auc">{found.auc:.3f}<' in text(leaky(), **given)
    with pytest.raises(SystemExit, match="Object arrays cannot be loaded"):
        command("audit s.nc", "pickle.npy")

"""What the report says and what it hides, on the page and in the JSON record."""

import json
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import fcmi
from browser import opened
from given_models import audited

RNG = np.random.default_rng
X = pd.DataFrame(RNG(1).normal(size=(1900, 8))).add_prefix("f").rename(index="id{}".format)
SITE = pd.Series(RNG(2).choice(["North", "South", "East", "West"], 1900), X.index, name="hospital")
A4_LESS_MARGINS = round(178 / 25.4 * 96)
STUDY = {"n": 100, "supersamples": 1, "masks": 8, "progress": False}


def trees():
    return RandomForestClassifier(20, random_state=0)


def labels(*noisy):
    return (X["f0"] + X["f1"] > 0) ^ (RNG(3).random(len(X)) < 0.45 * SITE.isin(noisy))


def audit(y, by=None, model=None, x=X):
    a, b, c, d = train_test_split(x, y, test_size=0.4, random_state=0)
    options = {"subgroups": None if by is None else (by[a.index], by[b.index]), "references": 8}
    model = (trees() if model is None else model).fit(a, c)
    return fcmi.audit_model(model, a, c, b, d, progress=False, **options)


@cache
def hospitals(*noisy):
    return audit(labels(*noisy), SITE)


@cache
def odd_names():
    names = SITE.replace({"North": None, "South": "", "East": "None", "West": "W" * 60})
    return audit(labels(), names.rename("the_primary_insurance_provider_of_the_patient"))


@pytest.fixture
def written(tmp_path):
    """The page's text and the record."""

    def of(found, **options):
        for name in ("page.html", "page.json"):
            fcmi.report(found, tmp_path / name, **options)
        page, record = ((tmp_path / name).read_text() for name in ("page.html", "page.json"))
        return " ".join(page.split()), json.loads(record)

    return of


@pytest.mark.slow
def test_a_browser_shows_the_grade_and_the_subgroups_that_stand_out(tmp_path):
    x, y = make_classification(1990, random_state=0)
    cases = [
        (audit(y, None, LogisticRegression(C=0.001), pd.DataFrame(x)), "small", []),
        (hospitals(*SITE.unique()), "large", []),
        (hospitals("North"), "large", ["North"]),
        (hospitals("North", "South"), "large", ["North", "South"]),
    ]
    with opened(None, 1100) as (page, _):
        for found, grade, named in cases:
            fcmi.report(found, file := tmp_path / "page.html")
            page.goto(file.as_uri())
            assert page.inner_text("#grade") == f"The leak is {grade}."
            assert page.locator("#exposure-subgroups .stands-out").all_inner_texts() == named
            assert grade == "small" or "all are exposed" in page.inner_text("#exposure-subgroups")


@pytest.mark.slow
def test_no_column_is_cut_off_on_a_desktop_a_phone_or_a4(tmp_path):
    fcmi.report(odd_names(), file := tmp_path / "page.html", exposed=3)
    overflow = """all => Math.max(...all.map(
        e => Math.max(e.getBoundingClientRect().right - innerWidth, e.scrollWidth - e.clientWidth)
    ))"""
    with opened(file, 1100) as (page, _):
        for width, media in (
            (1100, "screen"),
            (780, "screen"),
            (320, "screen"),
            (A4_LESS_MARGINS, "print"),
        ):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(media=media)
            assert page.eval_on_selector_all("html, table, th, td", overflow) <= 1, width
            names = page.locator("#subgroups tbody th").all_inner_texts()
            assert names == ["blank", "None", "W" * 60, "no value"]
            last = page.locator("#subgroups td").last
            title = last.evaluate("e => getComputedStyle(e, '::before').content")
            assert (title == '"Members found"') != page.is_visible("#subgroups thead")


def test_the_record_has_the_audits_figures_and_its_provenance(written):
    found = hospitals("North")
    page, record = written(found, exposed=2000)
    assert record["attack"]["auc"] == found.auc and record["quality"]["error"] == found.test_error
    assert [row["found"] for row in record["tables"][0]["rows"]] == [*found.subgroups["found"]]
    assert record["tables"][0]["stand_out"] == ["North"] and record["attack"]["tpr_01"] is None
    assert record["settings"]["n_estimators"] == 20 and "n_estimators=20" in page
    assert record["seed"] == 0 and abs(date.fromisoformat(record["date"]) - date.today()).days <= 1
    assert record["data_checksum"] in page and record["date"] in page
    assert record["data_checksum"] != written(hospitals("North", "South"))[1]["data_checksum"]
    exposed, trained_on = (
        pd.DataFrame(record["exposed"]),
        train_test_split(X, test_size=0.4, random_state=0)[0],
    )
    assert sorted(exposed["index"]) == sorted(trained_on.index)
    assert exposed["label"].tolist() == labels("North")[exposed["index"]].astype(str).tolist()
    assert f"<td>{exposed['index'][0]}</td>" in page
    assert "A position counts from 0" in written(audited("regression"), exposed=1)[0]


def test_every_subgroup_with_a_clearly_higher_error_is_named(written):
    page, record = written(hospitals("North", "South"))
    assert record["tables"][0]["served_worse"] == ["North", "South"]
    assert "higher than elsewhere for hospital <b>North</b>" in page


def test_missing_and_blank_names_differ_in_the_record(written):
    rows = written(odd_names())[1]["tables"][0]["rows"]
    assert [row["name"] for row in rows] == ["", "None", "W" * 60, None]


def test_ordered_categories_keep_their_order(written):
    order = ["low", "middle", "high"]
    rows = written(audit(labels(), pd.qcut(X["f2"], 3, order)))[1]["tables"][0]["rows"]
    assert [row["name"] for row in rows] == order


def test_a_second_subgroup_is_hidden_beside_a_small_one(written):
    sex = pd.Series(["other"] * 3 + ["F"] * 1000 + ["M"] * 897, X.index).sample(
        frac=1, random_state=0
    )
    page, record = written(audit(labels(), sex.set_axis(X.index)))
    assert [row["name"] for row in record["tables"][0]["rows"]] == ["F"]
    assert "<th>F</th>" in page and "<th>M</th>" not in page and "<th>other" not in page


@pytest.mark.parametrize(("common", "shown"), [(["well"], []), (["well", "well", "ill"], ["well"])])
@pytest.mark.parametrize("subject", ["model", "study"])
def test_nothing_gives_a_hidden_class_away(written, subject, common, shown):
    x, y = X[:200], np.r_[["unusual"] * 4, np.resize(common, 196)]
    is_model = subject == "model"
    found = audit(y, SITE, x=x) if is_model else fcmi.measure(trees(), x, y, scores=True, **STUDY)
    page, record = written(found, exposed=200)
    assert [row["name"] for row in record["tables"][-1]["rows"]] == shown
    for telling in (
        "unusual",
        "balanced_error",
        "roc_auc",
        '"label"',
        "<th>Label",
        "Balanced error",
    ):
        assert telling not in page + json.dumps(record)
    for text in (page, json.dumps(record)):
        assert ("commonest" in text or "error_baseline" in text) == bool(shown)


def test_the_settings_are_only_the_harmless_ones(written):
    def learner(x_train, y_train, x, seed, **params):
        return np.zeros(len(x), int)

    params = {"depth": 3, "password": "hunter2", "folder": "/home/ann/data"}
    store = fcmi.measure({"function": learner, "params": params}, X, labels(), seed=7, **STUDY)
    forged = json.dumps({"learner": {"function": "/home/ann/a.py:f", "params": params}})
    for each in (store, store.assign_attrs(settings=forged)):
        page, record = written(each)
        assert record["settings"] == {"depth": 3, "password": "<secret>", "folder": "<hidden>"}
        assert "hunter2" not in page and "ann/" not in page and "The seed: 7." in page
        assert record["data_checksum"] == store.attrs["data_checksum"]


def test_with_groups_the_error_is_no_share_of_cases_or_of_groups(written):
    page, _ = written(fcmi.measure(trees(), X, labels(), groups=np.arange(1900) // 4, **STUDY))
    assert page.count("of the rows of a new group") == 2
    assert "new cases" not in page and "new groups" not in page


def test_a_loss_with_a_range_has_its_ends_stated(written):
    def distance(x_train, y_train, x, seed):
        return ((x - x_train.mean(0)) ** 2).sum(1)

    loss = {"name": "returned", "range": [5, 15]}
    page, _ = written(fcmi.measure(distance, X.to_numpy(), None, loss=loss, **STUDY))
    assert "a loss of 5 or less counts as 0, and one of 15 or more as 1" in page


def test_a_record_replaces_only_a_record(written, tmp_path):
    written(audited("forest")), written(audited("forest"))
    (tmp_path / "page.json").write_text("{}")
    with pytest.raises(fcmi.FcmiError, match="did not make it"):
        written(audited("forest"))

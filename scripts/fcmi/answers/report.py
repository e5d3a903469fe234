"""One page to hand over: how well a model or a way of training does, and what it gives away.

This module gathers the numbers. The HTML templates beside it put them into words.
"""

import os
from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fcmi import __version__
from fcmi.answers.subgroups import subgroup_table, subgroups_of
from fcmi.auditing.audit_result import Audit, at_least
from fcmi.auditing.audits import audit, audit_target
from fcmi.auditing.metrics import bonferroni_widening, most_exposed
from fcmi.auditing.model_result import MEASURES, ModelAudit
from fcmi.auditing.models import GivenModel, Returns
from fcmi.auditing.quality import in_wide_form
from fcmi.auditing.targets import Target
from fcmi.base.errors import FcmiError
from fcmi.base.files import MADE_BY, refuse_to_replace, users_path, write_text
from fcmi.base.records import Json
from fcmi.base.validation import type_checked
from fcmi.estimation.balance import IMBALANCE
from fcmi.estimation.caveats import FEWEST_NAMED, baseline_error
from fcmi.estimation.stores import has_losses, last_epoch, learner_name, loss_settings, settings_of
from fcmi.estimation.summary import Summary, summary
from fcmi.plots.series import value_text
from fcmi.plots.settings import Layout
from fcmi.plots.tradeoffs import draw_roc
from fcmi.store import checked

TITLES = MEASURES | {"recall": "Recall", "precision": "Precision"}
TITLES |= {"auc": "Attack AUC", "tpr_1": "Members found at 1%"}
WITH_OTHERS = "It compares that with the same of other models, which were trained on the same data"
METHODS = {
    "learned": f"{WITH_OTHERS}, by a rule that it learnt from them.",
    "threshold": "It names those on which the model does best (Yeom et al. 2018).",
    "lira": f"{WITH_OTHERS} (the likelihood-ratio attack of Carlini et al. 2022).",
    "base": f"{WITH_OTHERS}, by its ratio to their mean.",
    "rmia": f"{WITH_OTHERS} (the attack of Zarifzadeh et al. 2024).",
}


@type_checked
def report(
    dataset: Any,
    path: str | os.PathLike,
    *,
    by: Any = None,
    title: str = "Model report",
    exposed: int = 0,
    delta: float = 0.0,
    attack: str = "learned",
    target: Any = None,
    members: Any = None,
    x: Any = None,
    y: Any = None,
    groups: Any = None,
    signal: str = "logit",
    returns: Returns | None = None,
    classes: Any = None,
    other_learner: bool = False,
) -> None:
    """Write one self-contained HTML page, for a reader with no statistics.

    Args:
        dataset: The result of `fcmi.audit_model`, for a page about that model. Or a store, for a
            page about its way of training, at the last epoch. Without scores, that has no audit.
        path: The file to write, whose name ends in .html. Only an earlier report is replaced.
        by: With a store, the subgroups, as for `fcmi.subgroups`. By default the classes.
        title: The page's heading.
        exposed: How many of the most exposed examples to list, with their row numbers and groups.
            By default the page names none.
        delta, attack, target, members, x, y, groups, signal, returns, classes, other_learner: With
            a store, as for `fcmi.audit`. With a `target`, the page is about that model.

    Example:
        >>> fcmi.report(store, "report.html", title="Trees on wines")
    """
    if (file := users_path(path)).suffix.lower() != ".html":
        raise FcmiError(f"path: a report is a web page, so {file.name} must end in .html")
    refuse_to_replace(file, MADE_BY.encode())
    if isinstance(by, str) and by in ("example", "group"):
        raise FcmiError(f"by: a report names no {by}. To list some, give `exposed`")
    model = GivenModel(target, returns, classes, signal)
    given = Target.of(model, members, x, y, groups, other_learner=other_learner)
    if isinstance(dataset, ModelAudit):
        if by is not None or given or (delta, attack, signal) != (0, "learned", "logit"):
            raise FcmiError(
                "an audit is finished, so its report takes only `title` and `exposed`. Give "
                "`subgroups` and `attack` to fcmi.audit_model"
            )
        template, numbers = "model.html", _of_model(dataset)
    elif not isinstance(dataset, xr.Dataset):
        raise FcmiError(f"dataset: give a store or the audit of one model, not {type(dataset)}")
    elif given:
        store = last_epoch(checked(dataset))
        is_by_class = by is None or (isinstance(by, str) and by == "label")
        divided = None if is_by_class else subgroups_of(store, by)
        found = audit_target(store, given, attack, subgroups=divided)
        template, numbers = "model.html", _of_model(found)
    else:
        store = last_epoch(checked(dataset))
        is_audited = "score" in store or signal != "logit"
        audited = audit(store, attack=attack, signal=signal, delta=delta) if is_audited else None
        template, numbers = "study.html", _of_study(store, audited, by)
    numbers |= {"title": title, "made_by": f"{MADE_BY} {__version__}", "exposed": []}
    numbers |= _of_attack(numbers["audit"], exposed) if numbers["audit"] else {}
    write_text(file, _templates().get_template(template).render(numbers))


@dataclass(frozen=True)
class Table:
    """The figures of each class or subgroup that is large enough to be named."""

    id: str
    by: str
    rows: list[Json]
    hidden: int
    is_attacked: bool
    most_exposed: Json | None
    worst: Json | None

    @classmethod
    def of(
        cls, name: str, by: str, table: pd.DataFrame, audited: Audit | None, worse: Any = False
    ) -> "Table":
        """`table` has the values in its first column. `worse` is above 0 for a high error."""
        names = [*map(value_text, table.iloc[:, 0])]
        shown = table.iloc[:, 1:].assign(name=names, worse=worse * 1.0)
        shown = shown.rename(columns=lambda column: column.removeprefix("attack_"))
        shown = shown[shown["examples"] >= FEWEST_NAMED]
        if "held_out" in shown:  # A figure of very few examples tells of each of them.
            figures = shown.columns.drop(["name", "examples", "held_out"])
            shown.loc[shown["held_out"] < FEWEST_NAMED, figures] = np.nan
        rows = shown.to_dict("index")
        is_attacked = "auc" in shown and bool(shown["auc"].notna().any())
        index = most_exposed(audited.as_columns(), shown) if audited and is_attacked else None
        worst = rows[shown["worse"].idxmax()] if (shown["worse"] > 0).any() else None
        return cls(
            name, by, [*rows.values()], len(table) - len(rows), is_attacked, rows.get(index), worst
        )


def _of_model(found: ModelAudit) -> Json:
    quality, measure = in_wide_form(found.quality), str(found.quality.index[0])
    tables, classes, subgroups = [], found.classes, found.subgroups
    if "recall" in classes:
        errors = {"error": 1 - classes["recall"], "error_low": 1 - classes["recall_high"]}
        classes = classes.assign(**errors)
    for name, each in (("subgroups", subgroups), ("classes", classes)):
        if f"{measure}_low" in each or "attack_auc" in each:
            value, low = (each.get(measure + end, np.nan) for end in ("", "_low"))
            least = value - bonferroni_widening(len(each)) * (value - low)
            worse = least - quality[f"{measure}_high"]
            tables.append(Table.of(name, str(each.columns[0]), each, found, worse))
    members, sizes = found.examples["member"], classes.get("examples", pd.Series([1]))
    return {
        "is_of_model": True,
        "audit": found,
        "unit": "group" if found.is_of_groups else "example",
        "measure": measure,
        "quality": quality,
        "is_imbalanced": sizes.max() > IMBALANCE * sizes[sizes > 0].min(),
        "members": int(members.sum()),
        "held_out": int((~members).sum()),
        "has_left_out": len(members) < len(found.evidence),
        "tables": tables,
        "titles": TITLES,
        "notes": found.notes,
        "sees_confidence": found.loss is None,
    }


def _of_study(store: xr.Dataset, audited: Audit | None, by: Any) -> Json:
    """The page has the learner's name, and not its settings, which may be private."""
    found, loss, tables = summary(store) if has_losses(store) else None, loss_settings(store), []
    if (by := "label" if by is None and "label" in store else by) is not None:
        table = subgroup_table(store, subgroups_of(store, by), audited.curve if audited else None)
        name = "class" if isinstance(by, str) and by == "label" else str(table.columns[0])
        tables.append(Table.of("subgroups", name, table, audited))
    notes = [*(found.notes if found else ()), *(audited.notes if audited else ())]
    return {
        "is_of_model": False,
        "summary": found,
        "verdict": found and _verdict(found),
        "baseline": baseline_error(store) if found else None,
        "audit": audited,
        "tables": tables,
        "notes": [*dict.fromkeys(notes)],
        "sizes": dict(store.sizes),
        "epoch": store["epoch"].item() if "epoch" in store.coords else None,
        "pool_size": store.attrs.get("pool_size"),
        "unit": "group" if "group" in store else "example",
        "learner": learner_name(settings_of(store).get("learner")),
        "loss": loss,
        "counts_mistakes": "loss" not in store or loss.get("name") == "zero_one",
        "sees_confidence": "score" in store and store["score"].attrs.get("signal") != "loss",
    }


def _verdict(found: Summary) -> str:
    if found.too_few_runs:
        return "Too few models were trained to tell it from noise"
    if found.vacuous:
        return "It is too large to say anything"
    return "It cannot be told from 0" if found.noise else "It says nothing of privacy"


def _of_attack(audited: Audit, exposed: int) -> Json:
    examples = audited.examples
    if "label" in examples:
        is_named = examples.groupby("label")["example"].transform("size") >= FEWEST_NAMED
        examples = examples.assign(label=examples["label"].astype(object).where(is_named, ""))
    with TemporaryDirectory() as folder:
        file, layout = Path(folder, "roc.svg"), Layout(title="", x_label="", bare=True)
        draw_roc(audited.roc.assign(hue="The attack"), layout, [file])
        picture = b64encode(file.read_bytes()).decode()
    return {
        "attack": audited.as_columns(),
        "method": METHODS[audited.attack.partition("_")[0]],
        "roc": picture,
        "exposed": examples.head(max(exposed, 0)).to_dict("records"),
    }


@cache
def _templates() -> Environment:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"at_least": at_least, "rounded_up": lambda v: np.ceil(1000 * v) / 1000}
    pages.filters["significant"] = lambda v: f"{v:,.0f}" if abs(v) >= 99.5 else f"{v:#.3g}"
    pages.tests["known"] = pd.notna
    return pages

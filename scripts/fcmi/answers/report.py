"""One page to hand over: how well a model does, what is guaranteed, and what it gives away.

This module gathers the numbers. report.html puts them into words.
"""

import os
import re
from base64 import b64encode
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from jinja2 import Environment, StrictUndefined, Template

from fcmi import __version__
from fcmi.answers.subgroups import subgroups
from fcmi.auditing.audits import Audit, at_least, audit
from fcmi.auditing.metrics import most_exposed
from fcmi.errors import FcmiError
from fcmi.estimation.caveats import baseline_error
from fcmi.estimation.guarantee import guarantee
from fcmi.estimation.stores import has_losses, last_epoch, loss_settings, settings_of
from fcmi.estimation.summary import summary
from fcmi.files import MADE_BY, refuse_to_replace, users_path, write_text
from fcmi.plots.series import value_text
from fcmi.plots.settings import Layout
from fcmi.plots.tradeoffs import draw_roc
from fcmi.records import Json
from fcmi.store import checked
from fcmi.validation import type_checked

FEWEST_EXAMPLES = 5
"""A smaller subgroup is not shown, as its name could be that of a person."""
LEARNER_KEYS = ("estimator", "function", "module", "network")


@type_checked
def report(
    dataset: xr.Dataset,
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
) -> None:
    """Write one self-contained HTML page on a store's last epoch, for a reader with no statistics.

    Args:
        dataset: A store. Without scores, the page has no audit.
        path: The file to write. Only an earlier report is replaced.
        by: The subgroups, as for `fcmi.subgroups`. By default the classes, if there are any.
        title: The page's heading.
        exposed: How many of the most exposed examples to list, with their row numbers and groups.
            By default the page names none.
        delta, attack, target, members, x, y, groups, signal: As for `fcmi.audit`.
    """
    store, file = last_epoch(checked(dataset)), users_path(path)
    refuse_to_replace(file, MADE_BY.encode())
    if isinstance(by, str) and by in ("example", "group"):
        raise FcmiError(f"by: a report names no {by}. To list some, give `exposed`")
    by = "label" if by is None and "label" in store else by
    given = {"target": target, "members": members, "x": x, "y": y, "groups": groups}
    given |= {"attack": attack, "signal": signal}
    is_audited = "score" in store or target is not None or signal != "logit"
    audited = audit(store, delta=delta, **given) if is_audited else None
    table = pd.DataFrame() if by is None else subgroups(store, by, **given)
    shown = table[table["examples"] >= FEWEST_EXAMPLES] if len(table) else table
    numbers = {
        "title": title,
        "made_by": f"{MADE_BY} {__version__}",
        "summary": summary(store) if has_losses(store) else None,
        "baseline": baseline_error(store) if has_losses(store) else None,
        "audit": audited,
        "roc": audited and _roc_picture(audited),
        "target": _of_target(audited) if audited and target is not None else None,
        "subgroups": _rows(shown),
        "subgroups_by": "class" if isinstance(by, str) and by == "label" else next(iter(table), ""),
        "hidden_subgroups": len(table) - len(shown),
        "most_exposed": _most_exposed(audited, shown),
        "exposed": audited.examples.head(max(exposed, 0)).to_dict("records") if audited else [],
        **_what_was_run(store),
    }
    write_text(file, _template().render(numbers))


def _of_target(audited: Audit) -> Json:
    members = audited.examples["member"]
    held_out, error = int((~members).sum()), audited.test_error
    at_most = None if error is None else guarantee(error, held_out)
    return {"members": int(members.sum()), "held_out": held_out, "guarantee": at_most}


def _rows(table: pd.DataFrame) -> list[Json]:
    """The rows of a table of subgroups, each with its value as `name`."""
    rows = table.iloc[:, 1:].to_dict("records")
    names = table.iloc[:, 0].tolist() if rows else []
    return [{**row, "name": value_text(name)} for name, row in zip(names, rows, strict=True)]


def _most_exposed(audited: Audit | None, table: pd.DataFrame) -> Json | None:
    if audited is None or table.empty:
        return None
    index = most_exposed(audited.as_columns(), table)
    return None if index is None else _rows(table.loc[[index]])[0]


def _what_was_run(store: xr.Dataset) -> Json:
    """The sizes, the loss and the learner's name. Its settings may be private."""
    learner, loss = settings_of(store).get("learner"), loss_settings(store)
    learner = learner if isinstance(learner, dict) else {}
    name = next((str(learner[key]) for key in LEARNER_KEYS if key in learner), None)
    return {
        "sizes": dict(store.sizes),
        "epoch": store["epoch"].item() if "epoch" in store.coords else None,
        "pool_size": store.attrs.get("pool_size"),
        "unit": "group" if "group" in store else "example",
        "learner": name and re.split(r"[.:/\\]", name)[-1],
        "loss": loss,
        "counts_mistakes": "loss" not in store or loss.get("name") == "zero_one",
    }


def _roc_picture(audited: Audit) -> str:
    with TemporaryDirectory() as folder:
        file, layout = Path(folder, "roc.svg"), Layout(title="", x_label="", bare=True)
        draw_roc(audited.roc.assign(hue="The attack"), layout, [file])
        return b64encode(file.read_bytes()).decode()


@cache
def _template() -> Template:
    pages = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"at_least": at_least, "rounded_up": lambda v: np.ceil(1000 * v) / 1000}
    pages.tests["known"] = pd.notna
    return pages.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))

"""A report's tables by class and by subgroup, and the rule for the rows that they hide."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fcmi.base.records import Json
from fcmi.estimation.caveats import FEWEST_NAMED
from fcmi.plots.series import value_text

COUNTS = ("examples", "held_out")
ENDS = ("", "_low", "_high", "_baseline")


def is_too_small(table: pd.DataFrame) -> pd.Series:
    """Whether each row has too few examples or, for one model, too few in either role."""
    least = table["examples"]
    if "held_out" in table:
        least = np.minimum(table["held_out"], least - table["held_out"])
    return least < FEWEST_NAMED


def is_hidden(table: pd.DataFrame) -> pd.Series:
    """The rows that are too small and, if there are any, the smallest of the others.

    Without that secondary suppression, the totals less the rows shown would give the small rows.
    """
    hidden = is_too_small(table)
    if (hidden & (table["examples"] > 0)).any() and not hidden.all():
        hidden[table["examples"][~hidden].idxmin()] = True
    return hidden


def breakdown(
    name: str, by: str, table: pd.DataFrame, figures: Iterable[str], worse: Any = False
) -> Json:
    """What a report may say of a `table` whose first column holds the classes or subgroups.

    `figures` are the columns to show, if they are known. `worse` marks clearly high errors.
    """
    names = [None if pd.isna(value) is True else value_text(value) for value in table.iloc[:, 0]]
    table = table.iloc[:, 1:].rename(columns=lambda column: column.removeprefix("attack_"))
    table = table.assign(name=pd.Series(names, table.index, object), worse=worse)
    table = table[table["examples"] > 0]
    shown, large = table[~is_hidden(table)], table[~is_too_small(table)]
    figures = [key for key in figures if key in shown and shown[key].notna().any()]
    columns = ["name", *COUNTS, *(key + end for key in figures for end in ENDS)]
    rows = shown[[column for column in columns if column in shown]].to_dict("records")
    is_attacked = "found" in large and bool(large["found"].notna().any())
    stand_out = large[large["stands_out"].eq(True)] if is_attacked else large[:0]
    return {
        "id": name,
        "by": by,
        "figures": figures,
        "rows": rows,
        "hides_some": len(shown) < len(table),
        "is_attacked": is_attacked,
        "stand_out": stand_out["name"].tolist(),
        "all_exposed": is_attacked and len(large) > 1 and bool((large["auc_low"] > 0.5).all()),
        "served_worse": large["name"][large["worse"]].tolist(),
    }


def without_hidden_classes(content: Json, classes: pd.DataFrame) -> Json:
    """A report's content, less all else from which a hidden row of `classes` would follow.

    A balanced error or a ROC AUC rests on each class. If no class is shown, the baseline's error
    gives the size of the rare one. A blank among the exposed examples' labels would mark its rows.
    """
    hidden = is_hidden(classes) & (classes["examples"] > 0) if len(classes) else pd.Series([False])
    if not hidden.any():
        return content | {"hides_classes": False}
    telling: tuple[str, ...] = ("balanced", "roc_auc", "label")
    phrases = [f"Class {name} " for name in classes.iloc[:, 0][hidden]]
    if is_hidden(classes).all():
        telling, phrases = (*telling, "error_baseline"), [*phrases, "commonest class"]

    def cleared(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: cleared(item) for key, item in value.items() if not key.startswith(telling)
            }
        return [*map(cleared, value)] if isinstance(value, list) else value

    tables = [
        cleared(table) | {"figures": [k for k in table["figures"] if not k.startswith(telling)]}
        for table in content["tables"]
    ]
    return content | {
        "hides_classes": True,
        "quality": cleared(content["quality"]),
        "exposed": cleared(content["exposed"]),
        "tables": tables,
        "notes": [note for note in content["notes"] if not any(p in note for p in phrases)],
    }

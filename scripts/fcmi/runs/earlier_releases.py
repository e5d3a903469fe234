"""All that fcmi knows of its earlier releases: what their files lack, and what follows from that.

1.0, 1.1   Runs do not record the form in which the learner got its data. Some users' learners
           got a wrong form, and nothing says which, so runs of users' code are trained again.
1.2        Runs do not record what the learner read, so one is replayed at their first use.
           Features of a vision model with no class token were wrong, so all are made again.
2.0        Runs may have been trained on those features. They too are replayed at first use.
2.1        Some of fcmi's modules lay elsewhere, and a key may hold a module's name.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from fcmi.base.errors import FcmiError
from fcmi.base.files import read_arrays, write_text
from fcmi.base.records import Json
from fcmi.pretrained.models import VERSION_FILE

WHOLE_SUFFIX = "kept"
"""Until 1.2, each run file had a second name with this suffix, which may be the only one left."""
REPLAYED = "replayed.json"
"""Beside runs that were in doubt until a replay, this file holds what that replay read."""


def name_in_keys(module: Any) -> Any:
    """A module's name as the key of a live learner holds it, which is its name in 2.1."""
    return re.sub(r"^fcmi\.(api|base)\.", "fcmi.", module) if isinstance(module, str) else module


def reads_noted_beside(run_file: Path) -> Json:
    """What is known to have been read by runs whose own file has no record of that."""
    noted_by_2_0 = run_file.parents[1] / "dependencies.json"
    for note in (run_file.with_name(REPLAYED), noted_by_2_0):
        with suppress(OSError, ValueError):
            return json.loads(note.read_bytes())
    return {}


def is_in_doubt(run_file: Path, environment: Json, has_record: bool, is_embedded: bool) -> bool:
    """Whether the runs of a file may be reused only after a replay."""
    is_before_2_1 = "processor" not in environment
    may_be_wrong = (is_embedded and is_before_2_1) or not has_record
    return may_be_wrong and not run_file.with_name(REPLAYED).exists()


def end_doubt(folder: Path, dependencies: Json) -> None:
    """Note that the runs in a folder were replayed, and what the replay read."""
    with suppress(FcmiError):  # A cache may be read-only.
        write_text(folder / REPLAYED, json.dumps(dependencies))


def is_sound_run(environment: Json, needs_form: bool) -> bool:
    """Whether a run can be reused. `needs_form` holds for users' code and for embedded data."""
    took_outputs_for_epochs = "EPOCHS" in environment.get("remarks", ())
    return not took_outputs_for_epochs and ("form" in environment or not needs_form)


def without_remarks(environment: Json) -> Json:
    """A run's environment less the remarks of 1.2, which a store no longer shows."""
    return {name: value for name, value in environment.items() if name != "remarks"}


def is_sound_store(attributes: Json, needs_form: bool, runs_users_files: bool) -> bool:
    """Whether a store that does not say what its runs read can be used without those runs."""
    form, versions = json.loads(attributes.get("form", "{}")), json.loads(attributes["versions"])
    form_was_guessed = not form or "after" in form or "remarks" in attributes
    # Since 2.1, a store is silent on its reads only if there were some.
    may_have_read = runs_users_files or len(versions) > 1 or "processor" in versions[0]
    return not (needs_form and (form_was_guessed or may_have_read))


def is_outdated(path: Path) -> bool:
    """Whether `path` holds features of a release before 2.0, or a model's copy from before 1.2.

    Such features may be wrong, and such a copy may be incomplete, so neither may be used.
    """
    if path.is_dir():
        return not (path / VERSION_FILE).is_file()
    return str(read_arrays(path, "fcmi_version").get("fcmi_version", "1.0")).startswith("1.")

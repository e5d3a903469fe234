"""Find the changes that Snakemake cannot see, and tell it of each by an input that names it.

Snakemake compares a job's params with its own record in .snakemake/. The job's receipt adds what
the user's code read and whether a file was altered, and stands in where that record is missing.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from snakemake.io import ancient

from fcmi.base.files import write_text
from fcmi.base.headers import read_header
from fcmi.base.records import Json, flattened
from fcmi.base.redaction import hides_some, redacted, short_path
from fcmi.runs.dependencies import changed, state_of
from fcmi.runs.files import finished_runs
from fcmi.workflow import paths
from fcmi.workflow.commands import DeclaredRule, files_to_record
from fcmi.workflow.engine import Engine, Wildcards
from fcmi.workflow.plan.points import TrainedPoint
from fcmi.workflow.plan.variants import Variant
from fcmi.workflow.receipts import Receipt, checksums_of
from fcmi.workflow.superseded import is_usable

LONGEST_VALUE = 40


class Staleness:
    """One look at the results. Each of the user's files is read at most once for it."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._has_changed = cache(lambda name, state: bool(changed({name: state})))
        self._is_usable = cache(lambda file: is_usable(Path(file)))

    def inputs_for(self, reasons: list[str], rule: DeclaredRule, wildcards: Wildcards) -> list[str]:
        """A new file for each reason to redo a job, unless Snakemake will find one itself."""
        output = rule.outputs(wildcards)[0]
        if reasons and self.engine.is_touching and not paths.is_keyed(output):
            _accept(rule, wildcards)
        elif reasons and not self.engine.sees_new_params(
            output, [*rule.code, *rule.params(wildcards).values()]
        ):
            return [_written(paths.REASONS + reason) for reason in reasons]
        # Without the reasons that it last had, the job's set of inputs would count as changed.
        earlier = [f for f in self.engine.recorded_inputs(output) if f.startswith(paths.REASONS)]
        return [ancient(file if Path(file).exists() else _written(file)) for file in earlier]

    def reasons(self, rule: DeclaredRule, wildcards: Wildcards) -> Iterator[str]:
        """What has changed since a job was done, each as the name of a file."""
        outputs = rule.outputs(wildcards)
        first = outputs[0]
        if paths.is_keyed(first):
            if Path(first).exists() and not self._is_usable(first):
                yield _name(first, "is_damaged")
        elif receipt := Receipt.read(first):
            yield from _changed_params(receipt.params, rule.recorded(rule.params(wildcards)))
            yield from self._changed_reads(receipt.dependencies)
            if not receipt.run_file:
                files = files_to_record(rule.inputs(wildcards), outputs)
                yield from _changed_files(receipt.checksums, checksums_of(files), outputs)
            elif _size(Path(receipt.run_file)) != receipt.run_file_bytes:
                yield _name(receipt.run_file, "is_missing_or_damaged")
        elif Receipt.path(first).exists() or any(Path(file).exists() for file in outputs):
            yield _name(first, "has_no_receipt_of_this_release")

    def _changed_reads(self, dependencies: Json) -> Iterator[str]:
        for name, state in dependencies.items():
            if self._has_changed(name, state):
                kind, _, subject = name.partition(":")
                yield _name(short_path(subject), "changed" if kind == "file" else f"{kind}_changed")

    def is_current_without_runs(
        self, point: TrainedPoint, markers: list[str], params: Json
    ) -> bool:
        """Whether a store is current, and could be merged again only by training again."""
        if self.engine.forces_all or not Path(point.store).is_file():
            return False
        some = Receipt.read(markers[0])
        if some and Path(str(some.run_file)).parent.is_dir() and all(map(os.path.exists, markers)):
            return False
        receipt = Receipt.read(point.store)
        fits_receipt = (
            receipt is not None
            and params.items() <= receipt.params.items()
            and receipt.checksums == checksums_of([point.store])
            and not any(self._changed_reads(receipt.dependencies))
        )
        return _lacks_runs(point) and (fits_receipt or self._fits_its_attributes(point))

    def _fits_its_attributes(self, point: TrainedPoint) -> bool:
        variant, description = point.variant, point.description
        weights = variant.settings.learner.pretrained()
        if (weights and weights.is_local) or variant.settings.loss.function:
            return False  # A store records the paths of these files, and not their content.
        with suppress(KeyError, ValueError):
            sizes, _, recorded = read_header(point.store)
            return (
                not hides_some(description.settings)
                and redacted(json.loads(recorded["settings"])) == json.loads(description.settings)
                and recorded["code_fingerprint"] == description.code
                and variant.pool.checksum in (None, recorded["data_checksum"])
                and (sizes["supersample"], sizes["pair"]) == (point.supersamples, point.n)
                and (
                    not any(self._changed_reads(json.loads(recorded["dependencies"])))
                    if "dependencies" in recorded
                    else _is_current_without_record(variant, recorded)
                )
            )
        return False


def _changed_params(before: Json, now: Json) -> Iterator[str]:
    if before == now or (now := json.loads(json.dumps(now))) == before:
        return
    old, new = flattened(before), flattened(now)
    names = [name for name in new | old if old.get(name, ...) != new.get(name, ...)] or ["params"]
    for name in names:
        part, _, file = name.partition(".")
        if part in ("fcmi", "code"):
            yield _name(file, "changed")
        else:
            values = (str(each.get(name)).replace("/", "_")[:LONGEST_VALUE] for each in (old, new))
            yield _name(name, "changed_from_{}_to_{}".format(*values))


def _changed_files(before: Json, now: Json, outputs: list[str]) -> Iterator[str]:
    """A missing file is no objection if its own receipt can tell whether it would be the same."""
    for file in now | before:
        if file not in now or file not in before:
            yield _name(file, "is_a_new_input" if file in now else "is_no_longer_an_input")
        elif now[file] not in (None, before[file]):
            yield _name(file, "changed")
        elif not (now[file] or file in outputs or paths.is_keyed(file) or Receipt.read(file)):
            yield _name(file, "is_missing")


def _accept(rule: DeclaredRule, wildcards: Wildcards) -> None:
    """For --touch: write the receipt that the job would leave if it gave the same outputs."""
    outputs = rule.outputs(wildcards)
    receipt = Receipt.read(outputs[0])
    if receipt or not paths.is_marker(outputs[0]):
        receipt = receipt or Receipt(params={}, checksums={}, dependencies={})
        replace(
            receipt,
            params=rule.recorded(rule.params(wildcards)),
            checksums=checksums_of(files_to_record(rule.inputs(wildcards), outputs)),
            dependencies={name: state_of(name) for name in receipt.dependencies},
        ).write(outputs[0])


def _name(subject: str, event: str) -> str:
    """A relative path with nothing that Snakemake or a shell would interpret."""
    parts = [part[:100] for part in subject.split("/") if part.strip(".")] or ["folder"]
    return re.sub(r"[^\w./=+-]+", "_", f"{'/'.join(parts)}.{event}", flags=re.ASCII)


@cache
def _written(file: str) -> str:
    """Its content is new too, as Snakemake ignores an input whose checksum is as recorded."""
    write_text(file, f"{time.time_ns()}\n")
    return file


def _size(file: Path) -> int | None:
    return file.stat().st_size if file.is_file() else None


def _lacks_runs(point: TrainedPoint) -> bool:
    found = finished_runs(Path(point.run_folder), point.variant.needs_form)
    wanted = product(range(point.supersamples), range(point.variant.settings.masks))
    return any(position not in found for position in wanted)


def _is_current_without_record(variant: Variant, recorded: Json) -> bool:
    """Whether a store that does not say what its runs read can be taken for current.

    They must have run no file of the user's, and be reusable by the rule of `RunFile.reusable`.
    """
    form = json.loads(recorded.get("form", "{}"))
    is_guessed = not form or "after" in form or "remarks" in recorded
    is_mixed = len(json.loads(recorded["versions"])) > 1
    return not (variant.needs_form and (variant.code.texts or is_guessed or is_mixed))

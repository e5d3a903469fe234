"""The job that merges run files into a store."""

from pathlib import Path

from fcmi.base.errors import FcmiError
from fcmi.base.files import read_cache
from fcmi.data.supersamples import WITHOUT_INPUTS, Supersamples
from fcmi.runs.dependencies import Dependencies, combined
from fcmi.runs.files import RunFile
from fcmi.runs.merge import build_store
from fcmi.runs.settings import Description
from fcmi.runs.sources import UserCode
from fcmi.store import write_store
from fcmi.workflow.jobs.own_code import running
from fcmi.workflow.receipts import Receipt


def merge(
    supersamples: list[Path],
    markers: list[Path],
    folder: Path,
    description: Description,
    loss_code: str,
    output: Path,
) -> Dependencies:
    """Write the store of the runs in `folder`. `loss_code` is the fingerprint of its loss."""
    files = [read_cache(file, *WITHOUT_INPUTS) for file in supersamples]
    receipts = {}
    for marker in markers:
        receipt = Receipt.read(marker)
        if not (receipt and receipt.run_file and Path(receipt.run_file).parent == folder):
            marker.unlink()
            raise FcmiError(
                f"{marker} was damaged, or was touched while its runs were of other settings. Run "
                "the same command again"
            )
        receipts[Path(receipt.run_file)] = receipt
    parts = (RunFile.read(file).records for file in receipts)
    with running(UserCode.of([description.loss.function]), loss_code) as of_loss:
        store = build_store(parts, Supersamples.of_files(files), description)
    dependencies = combined([of_loss, *(each.dependencies for each in receipts.values())])
    # The names of what was read may be private, so a store says only that there was nothing.
    write_store(store if dependencies else store.assign_attrs(dependencies="{}"), output)
    return dependencies

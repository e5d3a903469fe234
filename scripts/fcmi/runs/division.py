"""How the runs at one n are divided among jobs, and so among files."""

from fcmi.records import Record


class Division(Record):
    """A job is told this, and not the files' names, which could be too many for a command line."""

    run_folder: str
    supersample_folder: str
    supersamples: int
    supersamples_per_job: int
    masks: int
    masks_per_job: int

    def supersample_files(self) -> list[str]:
        spans = _spans(self.supersamples, self.supersamples_per_job)
        return [f"{self.supersample_folder}/s{span}.npz" for span in spans]

    def run_files(self) -> list[str]:
        return [
            f"{self.run_folder}/s{supersamples}_r{runs}.npz"
            for supersamples in _spans(self.supersamples, self.supersamples_per_job)
            for runs in _spans(self.masks, self.masks_per_job)
        ]


def _spans(count: int, size: int) -> list[str]:
    return [f"{start}-{min(start + size, count) - 1}" for start in range(0, count, size)]

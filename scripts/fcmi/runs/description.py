"""What merging needs to know of an experiment."""

from fcmi.data.pool import Label
from fcmi.losses import LossSettings
from fcmi.records import Record


class Description(Record):
    settings: str
    """The data, learner and protocol as JSON, for the store's attribute of this name."""
    code: str
    masks: int
    seed: int
    loss: LossSettings
    labels: tuple[Label, ...] = ()
    """The classes, as the user gave them."""
    loss_code: str | None = None
    """The fingerprint of its files."""
    epochs: tuple[int, ...] = ()
    sgld: dict[str, int | str]
    """The attributes of `sgld_sum`."""
    scores: bool = False
    pool_size: int | None = None
    """In examples. Generated data has none."""
    reading: str | None = None
    """How the user's data was read, as JSON."""

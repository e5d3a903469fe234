"""What some jobs are told, where the library has no record for it."""

from fcmi.records import Record


class TradeOff(Record):
    """Columns of a study's table."""

    y: str
    hue: str | None = None
    label: tuple[str, ...] = ()
    """Those that are written beside each point."""

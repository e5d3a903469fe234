"""What a figure shows, and how. The planner imports this, so it imports no plotting library."""

from fcmi.records import Record


class Selection(Record):
    """What to take from a bounds table."""

    figure: str
    x: str
    """The column."""
    n: int | None = None
    """When x is not n."""
    curves: tuple[str, ...]
    floors: bool = True
    hue: str | None = None
    """The column whose values get a colour each."""
    intervals: bool = False
    reduced: bool = False
    names: dict[str, str] | None = None


class Layout(Record):
    title: str
    x_label: str
    y_label: str = "Error"
    hue_label: str = ""
    """Goes before each value of the hue in the legend."""
    even: bool = False
    """Whether the x values are spaced evenly, whatever they are."""
    log_x: bool = False
    log_y: bool = False
    x_limits: tuple[float, ...] | None = None
    y_limits: tuple[float, ...] | None = None
    size: tuple[float, ...] | None = None
    """In inches."""
    names: dict[str, str] | None = None
    bare: bool = False
    """Whether to leave out the title and the note."""
    zoom: tuple[str, ...] = ()
    """The curves to repeat in a second panel."""
    note: str = ""
    warning: str = ""

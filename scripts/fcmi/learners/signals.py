"""Put off SIGTERM and Ctrl-C, so that a run can first be saved."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fcmi.learners.checkpoints import Interrupted


@contextmanager
def deferring_signals(
    is_patient: bool = True, passes_on: bool = True
) -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether a signal has come. Its own handler runs after the block.

    The block is left at once on a second Ctrl-C, and on any signal unless `is_patient`.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    previous = {k: h for k, h in handlers.items() if is_main and h not in (None, signal.SIG_IGN)}
    received: list[int] = []
    process = os.getpid()

    def note(number: Any, frame: Any) -> None:
        is_impatient = not is_patient or (number == signal.SIGINT and number in received)
        received.append(number)
        if os.getpid() != process:  # A fork, such as a pool's worker, has nothing to save.
            signal.signal(number, previous[number])
            signal.raise_signal(number)
        elif is_impatient:
            raise Interrupted

    for number in previous:
        signal.signal(number, note)
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received and passes_on:
            signal.raise_signal(received[0])

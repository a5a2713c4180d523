"""Progress and time left: a bar on a terminal and, for the command, lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from queue import SimpleQueue

type Advance = Callable[[int], None]
LOGS_PROGRESS = ContextVar("logs progress", default=False)
_FIRST_LINE, _BETWEEN_LINES = 3, 10  # seconds; later lines come more seldom
_MAX_SECONDS = 100  # a longer wait is given in minutes


@contextmanager
def track_progress(total: Callable[[], int]) -> Iterator[Advance]:
    """Gives a function that any thread may call with a number of finished folds.

    Ctrl-C can leave tqdm's lock held, and another thread that then drew would wait for ever. So
    only the caller's thread draws, and the bar has no lock.
    """
    if sys.stderr is None or not sys.stderr.isatty():
        logs = LOGS_PROGRESS.get() and sys.stderr is not None
        yield _bind_to_thread(_Log(total).update) if logs else lambda count: None
        return
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor is another thread

    Bar.set_lock(_NullLock())
    with Bar(total=total(), unit=" folds", delay=1, leave=False, miniters=1) as bar:
        yield _bind_to_thread(bar.update)


class _NullLock(nullcontext[None]):
    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _bind_to_thread(show: Advance) -> Advance:
    caller, finished = threading.get_ident(), SimpleQueue[int]()

    def advance(count: int) -> None:
        finished.put(count)
        while threading.get_ident() == caller and not finished.empty():
            show(finished.get())

    return advance


class _Log:
    def __init__(self, total: Callable[[], int]) -> None:
        self.total, self.done = total, 0
        self.start, self.next_line = time.monotonic(), float(_FIRST_LINE)

    def update(self, count: int) -> None:
        self.done += count
        elapsed = time.monotonic() - self.start
        if elapsed < self.next_line or self.done >= (total := self.total()):
            return
        self.next_line = elapsed + max(_BETWEEN_LINES, elapsed / 10)
        left = elapsed * (total - self.done) / self.done
        print(
            f"fastda: {self.done:,} of {total:,} folds ({self.done / total:.0%}), about "
            + (f"{left / 60:.0f} min left" if left > _MAX_SECONDS else f"{left:.0f} s left"),
            file=sys.stderr,
            flush=True,
        )

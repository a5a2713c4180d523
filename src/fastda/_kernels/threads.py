"""One small thread pool for kernels that release the GIL.

One caller at a time gets the pool and works alongside it. Any other, nested or concurrent, runs
serially, so threads never multiply. A forked child starts a pool of its own.

A signal handler can raise between any two bytecodes of the caller, so neither `with` nor `finally`
is sure to release a lock. The caller therefore acquires no lock that outlives its call, and no
worker waits without a timeout for a lock that the caller acquires.
"""

import _thread
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from types import GeneratorType
from typing import Any, cast

# Work is counted in values read from memory, each about a fifth of a nanosecond.
WORTH_A_THREAD = 600_000  # a tenth of a millisecond, which repays waking one
LONGEST_PIECE = 300_000_000  # Ctrl-C is seen between pieces

_LOCK_TIMEOUT = 0.01  # seconds until a blocked thread checks again for cancellation
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


@cache
def _cpu_quota(root: Path = Path("/sys/fs/cgroup")) -> float:
    for names in _QUOTA_FILES:
        try:
            quota, period = (
                int(word) for name in names for word in (root / name).read_text().split()
            )
        except OSError, ValueError:
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return math.inf


@cache
def _native_pools() -> list[Any]:
    return sys.modules["threadpoolctl"].ThreadpoolController().lib_controllers


def _native_limit() -> float:
    """What threadpoolctl has left BLAS and OpenMP. It can have set no limit if it is not loaded."""
    if not hasattr(sys.modules.get("threadpoolctl"), "ThreadpoolController"):
        return math.inf
    return min((pool.num_threads or math.inf for pool in _native_pools()), default=math.inf)


def thread_count() -> int:
    """The cores this process may use, capped by its quota, OMP_NUM_THREADS and threadpoolctl."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limit = int(asked) if asked.isdecimal() and int(asked) else math.inf
    return int(min(os.process_cpu_count() or 1, _cpu_quota(), limit, _native_limit()))


# The generator that runs a caller's share of the work. The interpreter itself clears its
# `gi_running` on exit, wherever an exception is raised, so a claim needs no release.
type _Claim = GeneratorType[None]


class _Pool:
    """Idle threads on a queue. An executor's futures would double the cost of a short kernel."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.size = 0
        self._claims: dict[_Claim, None] = {}  # in order of arrival

    @property
    def in_use(self) -> bool:
        return self._find_owner() is not None

    def try_acquire(self, claim: _Claim) -> bool:
        self._claims[claim] = None
        return self._find_owner() is claim

    def _find_owner(self) -> _Claim | None:
        """The earliest claim that is still running."""
        for claim in self._claims.copy():
            if claim.gi_running:
                return claim
            self._claims.pop(claim, None)
        return None

    def start(self, job: Callable[[], None], copies: int) -> None:
        while self.size < copies:
            # `threading.Thread.start` acquires a global lock that every new `Thread` needs.
            _thread.start_new_thread(self._serve, ())
            self.size += 1
        for _ in range(copies):
            self.jobs.put(job)

    def _serve(self) -> None:
        while True:
            self.jobs.get()()


@cache
def _pool(process: int) -> _Pool:
    return _Pool()


class _WorkerState(threading.local):
    is_active: Callable[[], bool] | None = None  # of the `thread_map` that this thread serves


_worker_state = _WorkerState()


class _CancelledError(BaseException):
    """Unwinds a worker whose `thread_map` has failed or been interrupted."""


def raise_if_cancelled() -> None:
    """Called periodically by a long kernel. On the main thread, the call runs signal handlers."""
    if _worker_state.is_active is not None and not _worker_state.is_active():
        raise _CancelledError


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`list(map(function, items))` on the pool. Items are drawn one at a time, as needed."""
    item_count = len(items) if isinstance(items, list) else sys.maxsize
    pool = _pool(os.getpid())
    threads = 1 if item_count < 2 or pool.in_use else min(item_count, thread_count())
    results = _map_on_pool(function, items, pool, threads) if threads > 1 else None
    return [function(item) for item in items] if results is None else results


def _map_on_pool[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], pool: _Pool, threads: int
) -> list[Result] | None:
    """None, with `items` unread, if another caller acquires `pool` first."""
    queue, queue_lock = enumerate(items), threading.Lock()
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    worker_locks: list[threading.Lock] = []
    is_acquired = False

    def is_active() -> bool:
        return claim.gi_running and not failures

    def process_items() -> None:
        try:
            while is_active():
                if not queue_lock.acquire(True, _LOCK_TIMEOUT):
                    continue
                try:
                    entry = next(queue, None)
                finally:
                    queue_lock.release()
                if entry is None:
                    return
                position, item = entry
                results[position] = function(item)
        except BaseException as error:
            failures.append(error)
            if isinstance(error, KeyboardInterrupt) and _worker_state.is_active is None:
                raise  # without waiting for the workers, which stop after their current item

    def run_worker() -> None:
        # A thread that wakes too late finds no item, and nobody waits for it.
        with (lock := threading.Lock()):
            worker_locks.append(lock)
            _worker_state.is_active = is_active
            process_items()
            _worker_state.is_active = None

    def run_caller() -> Iterator[None]:
        nonlocal is_acquired
        if is_acquired := pool.try_acquire(claim):
            pool.start(run_worker, threads - 1)
            process_items()
            for lock in worker_locks:
                lock.acquire()
        yield from ()

    claim = cast(_Claim, run_caller())
    next(claim, None)
    if failures:
        raise failures[0]
    return [results[position] for position in range(len(results))] if is_acquired else None


def piece_count(work: float) -> int:
    """How many pieces to cut `work` into."""
    if work < 2 * WORTH_A_THREAD:
        return 1
    threads = 1 if _pool(os.getpid()).in_use else thread_count()
    useful_threads = min(threads, int(work // WORTH_A_THREAD))
    return useful_threads * math.ceil(work / (useful_threads * LONGEST_PIECE))


def cut(size: int, pieces: int, align: int = 1) -> list[range]:
    """At most `pieces` even ranges that cover `size` and start at multiples of `align`."""
    step = max(math.ceil(size / (pieces * align)), 1) * align
    return [range(start, min(start + step, size)) for start in range(0, size, step)]


def run_ranges(
    kernel: Callable[..., object], *arguments: object, size: int, work: float, align: int = 1
) -> None:
    """Call `kernel(*arguments, start, stop)` on ranges that cover `size`.

    `work` is a rough cost, in values read. It decides only how many ranges there are.
    """
    pieces = piece_count(work)
    if pieces == 1:
        kernel(*arguments, 0, size)
    else:
        thread_map(lambda part: kernel(*arguments, part.start, part.stop), cut(size, pieces, align))

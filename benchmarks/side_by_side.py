"""Print each case's time beside its peers', as a Markdown table.

Usage: python -m benchmarks.side_by_side [--isa NAME,...] [PATTERN]

Each instruction set gets a process of its own, in which the peers are held to it too.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import warnings

from fastda import _kernels

from .cases import CASES

_AVX512 = "X86_V4 AVX512_ICL AVX512_SPR"  # NumPy's names
HELD_TO = {
    "avx512": {},
    "avx2": {
        "OPENBLAS_CORETYPE": "Haswell",
        "NPY_DISABLE_CPU_FEATURES": _AVX512,
        "FAISS_OPT_LEVEL": "avx2",
        "FAISS_SIMD_LEVEL": "AVX2",
    },
    "baseline": {
        "OPENBLAS_CORETYPE": "Nehalem",
        "NPY_DISABLE_CPU_FEATURES": f"X86_V3 {_AVX512}",
        "FAISS_OPT_LEVEL": "generic",
        "FAISS_SIMD_LEVEL": "NONE",
    },
}


def best_time(call):
    time.sleep(0.12)  # idle BLAS threads of the last contender spin for a while
    times = []
    while (
        (len(times) < 2 and sum(times) < 2)
        or (sum(times) < 0.25 and len(times) < 2000)
        or (sum(times) < 0.8 and len(times) < 7)
    ):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def milliseconds(seconds):
    return f"{seconds * 1000:,.0f}" if seconds > 0.1 else f"{seconds * 1000:.3g}"


def ratio(value):
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def time_cases(pattern):
    """Yields a record for each case and peer. A peer that cannot be run has no time."""
    for name, setup in CASES.items():
        if not re.search(pattern, name):
            continue
        call, peers = setup()
        ours = best_time(call)
        for peer in peers:
            try:
                theirs = peer.call() if peer.self_timed else best_time(peer.call) * peer.times
            except ImportError, FileNotFoundError:
                theirs = None
            target = {"avx512": peer.target, "avx2": peer.avx2_target}.get(_kernels.isa)
            yield {
                "work": name,
                "peer": peer.name,
                "ours": ours,
                "theirs": theirs,
                "target": target,
            }


def held_to(isa, pattern):
    """The same records, from another process."""
    line = [sys.executable, "-m", __spec__.name, "--records", pattern]
    settings = os.environ | HELD_TO[isa] | {"FASTDA_ISA": isa}
    printed = subprocess.run(line, env=settings, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(record) for record in printed.splitlines()]


def cell(record):
    if record["theirs"] is None:
        return "not run"
    value = record["theirs"] / record["ours"]
    return f"**{ratio(value)}** (miss)" if value < (record["target"] or 0) else ratio(value)


def print_table(columns):
    """`columns` holds each instruction set's records. Times are the first one's."""
    print("| Work | ms | Peer | Peer ms | Target |", " | ".join(columns), "|")
    print("|---|--:|---|--:|--:|" + "--:|" * len(columns))
    for records in zip(*columns.values(), strict=True):
        first = records[0]
        theirs = "" if first["theirs"] is None else milliseconds(first["theirs"])
        targets = "; ".join(f"{own['target']:,.4g}" for own in records if own["target"])
        cells = first["work"], milliseconds(first["ours"]), first["peer"], theirs, targets
        print("|", " | ".join([*cells, *map(cell, records)]), "|")


def main():
    supported = _kernels.cpu.supported()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the cases that match")
    parser.add_argument(
        "--isa",
        default=",".join(supported[:0:-1] or supported),
        help="by default, those of avx512 and avx2 that the CPU has",
    )
    parser.add_argument("--records", action="store_true", help="print JSON, from this process")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.records:
        for record in time_cases(options.pattern):
            print(json.dumps(record), flush=True)
    elif set(sets := options.isa.split(",")) <= set(supported):
        print_table({isa: held_to(isa, options.pattern) for isa in sets})
    else:
        parser.error(f"this CPU has only {', '.join(supported)}")


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: MIT
"""`make bench`: times collcomm beside each MPI, and sets the figures against the targets."""

import argparse
import os
import re
import sys
from pathlib import Path
from statistics import geometric_mean, median

from peers import Peer, Rounds, find_peers

KIB = 1 << 10
MIB = 1 << 20
SIZES = [8] + [64 * 4**step for step in range(11)]
FRESH = ["mpi", "ordinary", "window"]
UNTOUCHED = [name + "-untouched" for name in FRESH]
HALVES = ["bfloat16", "float16"]
QUANTIZED = ["per-tensor", "per-channel", "per-tensor+offset", "per-channel+offset"]
RANKS_A_CORE = 4

Series = dict[int, float]


def size_text(size: int) -> str:
    if size >= MIB:
        return f"{size // MIB} MiB"
    return f"{size // KIB} KiB" if size >= KIB else f"{size} B"


def ratios(rounds: Rounds, over: str, under: str) -> Series:
    """At each size, the median of the rounds' ratios. Noise can take a round's time below 0."""
    return {size: median(max(a, 1) / max(b, 1) for a, b in zip(ns[over], ns[under]))
            for size, ns in rounds.items() if over in ns and under in ns}


class Contest:
    """One contender of collcomm's against the peer that does best beside it at each size."""

    def __init__(self, results: dict[str, Rounds], contender: str) -> None:
        rival = "mpi-untouched" if contender in UNTOUCHED else "mpi"
        by_peer = {peer: ratios(rounds, rival, contender) for peer, rounds in results.items()}
        self.best: dict[int, str] = {}
        for size in next(iter(by_peer.values())):
            self.best[size] = min((series[size], peer) for peer, series in by_peer.items())[1]
        self.ratio = {size: by_peer[peer][size] for size, peer in self.best.items()}
        self.peer_us, self.our_us = (
            {size: median(results[peer][size][name]) / 1000 for size, peer in self.best.items()}
            for name in (rival, contender))


def table(heading: list[str], rows: list[list[str]]) -> str:
    """A simple table of reStructuredText."""
    widths = [max(map(len, column)) for column in zip(heading, *rows)]
    rule = ["=" * width for width in widths]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip()
             for row in [rule, heading, rule, *rows, rule])
    return "\n".join(lines) + "\n"


def times(series: Series, size: int) -> str:
    return f"{series[size]:.2f}x" if size in series else "n/a"


def contest_table(contests: dict[str, Contest]) -> str:
    first = next(iter(contests.values()))
    rows = [[size_text(size), peer, f"{first.peer_us[size]:.2f}", f"{first.our_us[size]:.2f}",
             *(times(contest.ratio, size) for contest in contests.values())]
            for size, peer in first.best.items()]
    return table(["size", "best peer", "its us", "our us", *contests], rows)


def within(series: Series, least: int, most: int) -> list[float]:
    return [value for size, value in series.items() if least <= size <= most]


def target_table(pair: dict[str, Contest], crowd: Contest | None, crowd_name: str,
                 types: dict[str, Series]) -> str:
    ordinary, window = pair["ordinary"].ratio, pair["window"].ratio
    large = (64 * KIB, 64 * MIB)
    floors = [("8 B to 16 KiB", geometric_mean(within(ordinary, 8, 16 * KIB)), 2.2),
              ("ordinary buffers, 64 KiB to 64 MiB", geometric_mean(within(ordinary, *large)), 1.5),
              ("ordinary buffers, the worst size", min(ordinary.values()), 1.0),
              ("symmetric windows, 64 KiB to 64 MiB", geometric_mean(within(window, *large)), 2.1)]
    if crowd:
        floors.append((f"{crowd_name}, 8 B to 16 MiB", geometric_mean(crowd.ratio.values()), 1.5))
    ceilings = [(f"{name} / {other}, the worst size", max(types[name].values()), goal)
                for names, other, goal in ((HALVES, "float32", 1.3), (QUANTIZED, "float16", 1.0))
                for name in names]
    rows = [[name, f"{value:.2f}x", f"at least {goal}x", "met" if value >= goal else "MISSED"]
            for name, value, goal in floors]
    rows += [[name, f"{value:.2f}x", f"at most {goal}x", "met" if value <= goal else "MISSED"]
             for name, value, goal in ceilings]
    return table(["figure", "measured", "target", "verdict"], rows)


def type_series(rounds: Rounds) -> dict[str, Series]:
    series = {name: ratios(rounds, name, "ordinary") for name in HALVES}
    large = {size: ns for size, ns in rounds.items() if size >= 64 * KIB}
    return series | {name: ratios(large, name, "float16") for name in QUANTIZED}


def plot(lines: dict[str, Series], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for (name, series), marker in zip(lines.items(), "os^"):
        axes.plot(list(series), list(series.values()), marker=marker, label=name)
    axes.axhline(1, color="gray", linestyle="--", label="the best MPI at each size")
    axes.set_xscale("log")
    axes.set_xticks(SIZES, [size_text(size) for size in SIZES], fontsize=8)
    axes.minorticks_off()
    axes.set(ylim=(0, None), ylabel="times as fast", xlabel="AllReduce, float32 sum", title=title)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


def cpu_name() -> str:
    text = Path("/proc/cpuinfo").read_text()
    name, family, model = (re.search(rf"^{key}\s*: (.*)$", text, re.MULTILINE)
                           for key in ("model name", "cpu family", "model"))
    if not (name and family and model):
        return os.uname().machine
    return f"{name[1]} (family {family[1]}, model {model[1]})"


def measure(peers: list[Peer], build: Path, nranks: int, contenders: list[str],
            sizes: list[int]) -> dict[str, Rounds]:
    results = {}
    for peer in peers:
        print(f"{nranks} ranks, {peer.name}: {' '.join(contenders)}", file=sys.stderr)
        results[peer.name] = peer.run(build, nranks, contenders, sizes)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build directory")
    parser.add_argument("--peers", type=Path, required=True, help="where the MPIs are")
    parser.add_argument("--output", type=Path, help="for the tables and the plot [BUILD/bench]")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    output = arguments.output or build / "bench"
    peers = find_peers(arguments.peers.resolve())
    cpus = sorted(os.sched_getaffinity(0))
    if not peers or len(cpus) < 2:
        sys.exit("bench: it needs two CPUs and an MPI; install micromamba, or mpicc and mpiexec")
    for peer in peers:
        peer.compile(build)

    results = measure(peers, build, 2, FRESH + UNTOUCHED, SIZES)
    pair = {name: Contest(results, name) for name in FRESH[1:] + UNTOUCHED[1:]}
    results = measure(peers[:1], build, 2, ["ordinary", *HALVES, *QUANTIZED], SIZES)
    types = type_series(results[peers[0].name])
    os.sched_setaffinity(0, cpus[:2])
    crowd_name = f"{2 * RANKS_A_CORE} ranks on 2 cores"
    results = measure([peer for peer in peers if peer.crowded], build, 2 * RANKS_A_CORE,
                      FRESH[:2], SIZES[:-1])
    crowd = Contest(results, "ordinary") if results else None

    versions = "; ".join(dict.fromkeys(peer.version for peer in peers))
    parts = [f"CPU: {cpu_name()}, {len(cpus)} cores. Peers: {versions}.\n",
             target_table(pair, crowd, crowd_name, types),
             "Two ranks, as many times as fast as the best peer:\n", contest_table(pair)]
    lines = {"2 ranks, ordinary buffers": pair["ordinary"].ratio,
             "2 ranks, symmetric windows": pair["window"].ratio}
    if crowd:
        parts += [f"{crowd_name}:\n", contest_table({"ordinary": crowd})]
        lines[crowd_name] = crowd.ratio
    parts += ["Time on two ranks for the same size of result: the 16-bit types over float32,\n"
              "and quantized calls over float16:\n",
              table(["size", *types],
                    [[size_text(size), *(times(series, size) for series in types.values())]
                     for size in SIZES])]
    report = "\n".join(parts)
    print(report)
    output.mkdir(parents=True, exist_ok=True)
    (output / "results.txt").write_text(report)
    plot(lines, cpu_name(), output / "results.png")
    print(f"The tables and a plot are in {output}")


if __name__ == "__main__":
    main()

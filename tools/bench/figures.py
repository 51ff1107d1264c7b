# SPDX-License-Identifier: MIT
"""From the times of rounds to ratios, verdicts, tables and the plot."""

from collections.abc import Callable
from pathlib import Path
from statistics import median

from peers import Rounds

KIB = 1 << 10
MIB = 1 << 20
SIZES = [8] + [64 * 4**step for step in range(11)]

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
    """One contender of collcomm's against the rival that does best beside it at each size."""

    def __init__(self, results: dict[str, Rounds], contender: str,
                 rivals: dict[str, str] | None = None) -> None:
        """The rivals are MPI's contenders, each with what it adds to its peer's name."""
        rivals = rivals or {"mpi": ""}
        ending = "-untouched" if contender.endswith("-untouched") else ""
        entries = {peer + label: (rounds, rival + ending)
                   for peer, rounds in results.items() for rival, label in rivals.items()}
        by_name = {name: ratios(*entry, contender) for name, entry in entries.items()}
        self.best: dict[int, str] = {}
        self.ratio: Series = {}
        self.peer_us: Series = {}
        self.our_us: Series = {}
        for size in next(iter(by_name.values())):
            self.ratio[size], self.best[size] = min((series[size], name)
                                                    for name, series in by_name.items())
            rounds, rival = entries[self.best[size]]
            self.peer_us[size] = median(rounds[size][rival]) / 1000
            self.our_us[size] = median(rounds[size][contender]) / 1000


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


def target(name: str, series: Series, summary: Callable[[list[float]], float], goal: float,
           least: int = SIZES[0], most: int = SIZES[-1], ceiling: bool = False) -> list[list[str]]:
    """The row for a target on the sizes from least to most, if any of them was measured."""
    values = [value for size, value in series.items() if least <= size <= most]
    if not values:
        return []
    value = summary(values)
    verdict = "met" if (value <= goal if ceiling else value >= goal) else "MISSED"
    if any(least <= size <= most and size not in series for size in SIZES):
        verdict += " (some sizes)"
    return [[name, f"{value:.2f}x", f"at {'most' if ceiling else 'least'} {goal}x", verdict]]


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

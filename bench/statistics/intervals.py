"""How often the bootstrap's 95% intervals cover the truth."""

import numpy as np

from bench.harness import table
from bench.statistics.certainty import N_KINDS, Case, fit

CASES = [
    Case(8, 8, 600, 15),
    Case(8, 8, 60, 15),
    Case(50, 10, 600, 15),
    Case(50, 35, 600, 15),
    Case(50, 10, 100, 15),
    Case(50, None, 600, 20),
    Case(300, 30, 600, 20),
]
_LARGE = 0.1  # the fitted probability from which a transition is one that a reader looks at


def coverage(case, seed, n_refits=50):
    """The coverage and mean width for all transitions, for the large ones, and for the shares."""
    kinds = case.kinds(seed)
    found, kind_of = fit(kinds.draw(case.n_sequences, 1, case.length), seed)
    refits = found.bootstrap(n_refits, random_state=seed)
    moves = refits.transitions
    rows = [0 if source == "<start>" else source + 1 for source in moves["from"]]
    truth = kinds.rows[kind_of[moves.index], rows, moves["to"].astype(int)]

    def judge(limits, truth):
        # The simulated chains have a tiny chance in place of zero, which counts as zero here.
        covered = (limits["low"] <= truth + 1e-9) & (truth <= limits["high"] + 1e-9)
        return covered.mean(), (limits["high"] - limits["low"]).mean()

    is_large = moves["probability"].to_numpy() >= _LARGE
    return (
        *judge(moves, truth),
        *judge(moves[is_large], truth[is_large]),
        *judge(refits.clusters, 1 / N_KINDS),
    )


def run(n_seeds=2):
    header = ["States", "Likeness", "Sequences", "Length", "Transitions covered", "Width"]
    header += ["Large ones covered", "Width", "Shares covered", "Width"]

    def row(case):
        figures = np.nanmean([coverage(case, seed) for seed in range(n_seeds)], axis=0)
        described = ["independent" if value is None else value for value in case]
        return [*described, *(f"{figure:.2f}" for figure in figures)]

    table("Bootstrap intervals on simulated kinds", header, map(row, CASES))

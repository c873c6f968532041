"""How often select_clusters finds the number of kinds that was planted."""

from itertools import product

import trailmix as tm
from bench.harness import table
from bench.statistics.planted import Kinds

# By the number of states: how alike the kinds are, and the strength of habits. Larger alphabets
# have less data in each row, so these keep the kinds about equally easy to tell apart.
SETTINGS = {8: (4, 10), 50: (10, 5), 300: (30, 5)}
USERS, SEQUENCES_EACH, LENGTH = 300, 6, 20


def chosen(n_states, n_kinds, with_habits, by, most=7, n_users=USERS, **options):
    """The numbers of clusters that the default and BIC choose."""
    likeness, habits = SETTINGS[n_states]
    kinds = Kinds(n_kinds, n_states, likeness, habits if with_habits else None, seed=n_kinds)
    log = kinds.draw(n_users, SEQUENCES_EACH, LENGTH)
    choice = tm.select_clusters(log, range(1, most + 1), by=by, random_state=0, **options)
    return choice.best.n_clusters, choice.models[choice.table["bic"].argmin()].n_clusters


def _rows():
    for n_states, n_kinds in product(SETTINGS, (1, 3, 6)):
        cases = product((False, True), ("sequence", "user"))
        choices = (chosen(n_states, n_kinds, *case, n_init=4) for case in cases)
        yield [n_states, n_kinds, *(f"{default} ({bic})" for default, bic in choices)]


def run():
    table(
        "The number of clusters chosen by default, and in brackets by BIC",
        ["States", "Kinds", "By sequence", "By user", "Habits, by sequence", "Habits, by user"],
        _rows(),
    )

"""Pictures of results. Each function returns a matplotlib figure, and pyplot is never used."""

from trailmix.plot.chains import coefficients, initial, transitions
from trailmix.plot.checks import fit_check
from trailmix.plot.colors import state_colors
from trailmix.plot.days import routine, routines
from trailmix.plot.fitting import choice, convergence
from trailmix.plot.funnels import funnel
from trailmix.plot.steps import journeys, members, shares
from trailmix.plot.timing import migration, profile, shares_by_date, waits

__all__ = [
    "choice",
    "coefficients",
    "convergence",
    "fit_check",
    "funnel",
    "initial",
    "journeys",
    "members",
    "migration",
    "profile",
    "routine",
    "routines",
    "shares",
    "shares_by_date",
    "state_colors",
    "transitions",
    "waits",
]

"""Pictures of results. Each function returns a matplotlib figure, and pyplot is never used."""

from trailmix.plot.chains import coefficients, initial, transitions
from trailmix.plot.colors import state_colors
from trailmix.plot.days import routine, routines
from trailmix.plot.fitting import choice, convergence
from trailmix.plot.steps import journeys, members, shares

__all__ = [
    "choice",
    "coefficients",
    "convergence",
    "initial",
    "journeys",
    "members",
    "routine",
    "routines",
    "shares",
    "state_colors",
    "transitions",
]

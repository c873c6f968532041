"""Simulated logs with a known truth, for the demo and for experiments."""

from trailmix.simulate.days import phone_days
from trailmix.simulate.weeks import check_ins

__all__ = ["check_ins", "phone_days"]

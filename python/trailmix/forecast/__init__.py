"""Forecasts for live users: the next state, and how a sequence will end."""

from trailmix.forecast.model import Forecaster

__all__ = ["Forecaster"]

"""Simulations that check the default answers against a known truth."""

import pkgutil
from importlib import import_module

from bench import statistics


def run() -> None:
    for module in pkgutil.iter_modules(statistics.__path__):
        if module.name != "planted":  # which only simulates
            import_module(f"bench.statistics.{module.name}").run()

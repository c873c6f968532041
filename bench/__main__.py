"""Run the benchmarks: ``python -m bench [SUITE ...]`` from the top of the repository."""

import argparse
import pkgutil
from importlib import import_module

import trailmix as tm
from bench import suites
from bench.harness import NoDataError


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(names)} (default: all)")
    chosen = parser.parse_args().suite or names
    if unknown := set(chosen) - set(names):
        parser.error(f"no suite {min(unknown)!r}; choose from {', '.join(names)}")
    print(tm.build_info())
    for name in chosen:
        try:
            import_module(f"bench.suites.{name}").run()
        except NoDataError as error:
            print(f"\nThe rest of {name} is skipped: {error}")


main()

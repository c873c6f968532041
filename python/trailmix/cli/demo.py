"""``trailmix demo``: both models on simulated logs, checked against what was planted."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

lazy import pandas as pd

import trailmix as tm
from trailmix.cli import output
from trailmix.results.wording import percent

type Found = tuple[tm.Clusters | tm.Routines, pd.DataFrame, str]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--random-state", type=int, default=0, metavar="N", help="the seed (0)")


def _recovery(planted: Any, found: Any, names: Any, units: str) -> str:
    """For each planted group, the group that was found for most of its members."""
    table = pd.crosstab(planted, found, normalize="index")
    lines = [f"Planted, and where its {units} were found:"]
    for truth, row in table.iterrows():
        k = row.idxmax()
        lines.append(f"  {truth:<12} {percent(row.max()):>5} in {k}, {names[k]}")
    return "\n".join(lines)


def _clusters(seed: int) -> Found:
    simulated = tm.simulate.check_ins(random_state=seed)
    weeks = tm.read_events(simulated.log, user="user", time="time", state="category", period="week")
    clusters = tm.Clusters(tm.MarkovMixture(4, random_state=seed).fit(weeks), weeks)
    members = clusters.memberships.merge(simulated.users, on="user")
    recovery = _recovery(members["kind"], members["cluster"], clusters.names, "weeks")
    return clusters, simulated.log, output.summary(weeks, clusters, recovery)


def _routines(seed: int) -> Found:
    simulated = tm.simulate.phone_days(random_state=seed)
    days = tm.read_days(simulated.log, user="user", time="time", state="place")
    routines = tm.Routines(tm.DNTM(4, random_state=seed).fit(days), days)
    both = routines.days.merge(simulated.days, on=["user", "date"])
    leading = both[[*routines.names]].to_numpy().argmax(axis=1)
    recovery = _recovery(both["routine"], leading, routines.names, "days")
    return routines, simulated.log, output.summary(days, routines, recovery)


def run(args: argparse.Namespace) -> str:
    """Run both models, and return the text to print."""
    parts = []
    with ExitStack() as drafts:
        logs = drafts.enter_context(output.draft_for(args.output, "demo"))
        for name, find, what in (
            ("clusters", _clusters, "check-ins"),
            ("routines", _routines, "phone days"),
        ):
            folder = None if logs is None else Path(args.output, name)
            draft = drafts.enter_context(output.draft_for(folder, "results"))
            results, log, text = find(args.random_state)
            title = f"{name.capitalize()} in simulated {what}"
            output.save(draft, results, title)
            parts += [f"{title}\n{'=' * len(title)}", text]
            if logs is not None:
                log.to_csv(logs / f"simulated-{what.replace(' ', '-')}.csv", index=False)
                parts.append(output.written(folder))
    return "\n\n".join([*parts, output.written(None)] if logs is None else parts)

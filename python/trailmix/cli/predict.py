"""``trailmix predict``."""

import argparse
from pathlib import Path

lazy import pandas as pd

import trailmix as tm
from trailmix.base.arguments import whole_number
from trailmix.base.printing import printable
from trailmix.cli import output, reading
lazy from trailmix.report.spreadsheets import write_tables
lazy from trailmix.results.forecasts import likely_states
lazy from trailmix.results.listing import members_as_text
lazy from trailmix.results.waits import in_seconds

type Found = tuple[str, dict[str, pd.DataFrame]]


_FORECAST_OPTIONS = ("steps", "top", "history")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model, such as results/model.npz")
    add = parser.add_argument_group("for a model of clusters").add_argument
    add("--steps", type=int, metavar="N", help="how far ahead to forecast (1)")
    add("--top", type=int, metavar="N", help="how many likely states to list (3)")
    add("--history", nargs="+", metavar="FILE", help="the users' earlier events, read as FILE is")
    add("--unusual", type=int, metavar="N", help="list this many of the oddest sequences")
    parser.add_argument(
        "--without",
        action="append",
        metavar="OPTION",
        help="do not repeat this reading option of the fit, as in --without where",
    )
    reading.add_options(parser, sequences=True, days=True)


def _ahead(
    saved: tm.MarkovMixture | tm.Forecaster,
    sequences: tm.Sequences,
    history: tm.Sequences | None,
    args: argparse.Namespace,
) -> pd.DataFrame:
    """The next state and the outcomes are the forecaster's, if the file has one.

    Later states are the mixture's.
    """
    steps = 1 if args.steps is None else args.steps
    top = 3 if args.top is None else args.top
    if isinstance(saved, tm.Forecaster):
        forecaster = saved
    else:
        found = tm.Forecaster._saved_with(saved, args.model)
        if found is None:
            return likely_states(saved, sequences, steps, top, history)
        forecaster = found

    if steps == 1:
        states = forecaster.next_states(sequences, top, history=history)
    else:
        states = likely_states(forecaster.model_, sequences, steps, top, history)
    outcomes = forecaster._fitted.outcomes
    if outcomes is None:
        return states
    goals = forecaster.model_._annotations.goals or ()
    return states.join(in_seconds(outcomes.table(sequences, goals, forecaster._threads)))


def _clusters(saved: tm.MarkovMixture | tm.Forecaster, args: argparse.Namespace) -> Found:
    model = saved.model_ if isinstance(saved, tm.Forecaster) else saved
    if args.unusual is not None:
        whole_number("--unusual", args.unusual, 1)
    args.covariates = model.covariates
    sequences = reading.read_for_model(args, saved, model.states_, clock=None)
    history = None
    if sequences.users is None and (model.by == "user" or args.history):
        raise ValueError(f"{'--history' if args.history else 'a model of users'} needs --user")
    if args.history:
        earlier = argparse.Namespace(**vars(args) | {"files": args.history})
        history = reading.read_for_model(earlier, saved, model.states_, clock=None)
    clusters = tm.Clusters(model, sequences)
    ahead = _ahead(saved, sequences, history, args)
    scores = pd.Series(model.score_samples(sequences), ahead.index, name="log_likelihood")
    columns = [clusters.memberships, scores, clusters.surprise, ahead]
    tables = {"predictions": pd.concat(columns, axis=1)}
    if args.unusual:
        tables["unusual"] = clusters.unusual(args.unusual)
    if sequences.users is not None:
        tables["predicted_users"] = clusters.user_memberships
    if model._annotations.names:  # suggested names would change from one log to the next
        names = dict(enumerate(clusters.names))
        tables = {k: t.assign(cluster_name=t["cluster"].map(names)) for k, t in tables.items()}
    flat = {name: table.reset_index() for name, table in tables.items()}
    members = members_as_text(clusters)
    return output.summary(sequences, members, output.unusual(clusters, args.unusual)), flat


def _routines(model: tm.DNTM, args: argparse.Namespace) -> Found:
    if args.unusual is not None:
        raise ValueError("--unusual is for a model of clusters")
    for name in _FORECAST_OPTIONS:
        if getattr(args, name) is not None:
            raise ValueError(f"--{name} is for a model of clusters; routines make no forecasts")
    days = reading.read_for_model(args, model, model.states_, model._parameters.layout.clock)
    routines = tm.Routines(model, days)
    summary = output.summary(days, routines)
    routines.names = [f"p_{k}" for k in range(len(routines))]  # the same headings for any log
    tables = routines.tables()
    predictions = {"predictions": tables["days"]}
    if "users" in tables:
        predictions["predicted_users"] = tables["users"]
    return summary, predictions


def run(args: argparse.Namespace) -> str:
    """Predict, write the tables, and return the text to print."""
    sources = [args.model, *args.files, *(args.history or [])]
    with output.draft_for(args.output, "predictions", sources) as draft:
        model = tm.load(args.model)
        if isinstance(model, tm.MarkovMixture | tm.Forecaster):
            summary, tables = _clusters(model, args)
        else:
            summary, tables = _routines(model, args)
        if draft is None:
            return f"{summary}\n\nAdd -o DIR to write each sequence's prediction."
        write_tables(tables, draft)
        files = (printable(Path(args.output, f"{name}.csv")) for name in tables)
        return f"{summary}\n\nWrote {' and '.join(files)}."

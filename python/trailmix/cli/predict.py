"""``trailmix predict``."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import trailmix as tm
from trailmix.cli import output, reading
from trailmix.cli.fitting import as_labels
from trailmix.data.labels import Label, code_table, in_order
from trailmix.data.sequences import Sequences

if TYPE_CHECKING:
    import pandas as pd

    Found = tuple[str, dict[str, pd.DataFrame]]

_FORECAST_OPTIONS = ("steps", "top", "history")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model, such as results/model.npz")
    add = parser.add_argument_group("forecasts, for a model of clusters").add_argument
    add("--steps", type=int, metavar="N", help="how far ahead (1)")
    add("--top", type=int, metavar="N", help="how many likely states to list (3)")
    add("--history", nargs="+", metavar="FILE", help="the users' earlier events, read as FILE is")
    reading.add_sequence_options(parser)
    reading.add_day_options(parser)


def _read(
    read: Callable[[argparse.Namespace], Sequences], args: argparse.Namespace, states: list[Label]
) -> Sequences:
    """A log in a model's states. Those that the model lacks are the rare ones, whatever their
    counts in this log. A model that was fitted to integers meets them as text in a CSV file."""
    from trailmix.io.states import OTHER, RARE, collapse

    data = read(argparse.Namespace(**vars(args) | {"min_state_count": None}))
    labels = as_labels(data.states, states)
    rare = set(labels) - set(states)
    if not (args.min_state_count and OTHER in states):
        return data._with(states=labels)
    labels = [OTHER if label in rare else label for label in labels]
    merged, left_out = in_order(set(labels)), Counter(data.left_out) + Counter({RARE: len(rare)})
    codes, offsets = code_table(labels, merged)[data.codes], data.offsets
    if args.collapse_repeats:
        codes, offsets = collapse(codes, offsets, left_out)
    return data._with(codes=codes, offsets=offsets, states=merged, left_out=left_out)


def _clusters(model: "tm.MarkovMixture", args: argparse.Namespace) -> "Found":
    import pandas as pd

    from trailmix.results.forecasts import likely_states

    args.covariates = model.covariates
    sequences, history = _read(reading.read_sequences, args, model.states_), None
    if sequences.users is None and (model.by == "user" or args.history):
        raise ValueError(f"{'--history' if args.history else 'a model of users'} needs --user")
    if args.history:
        earlier = argparse.Namespace(**vars(args) | {"files": args.history})
        history = _read(reading.read_sequences, earlier, model.states_)
    clusters = tm.Clusters(model, sequences)
    steps, top = (1 if args.steps is None else args.steps), (3 if args.top is None else args.top)
    ahead = likely_states(model, sequences, steps, top, history)
    scores = pd.Series(model.score_samples(sequences), ahead.index, name="log_likelihood")
    tables = {"predictions": pd.concat([clusters.memberships, scores, ahead], axis=1)}
    if sequences.users is not None:
        tables["predicted_users"] = clusters.user_memberships
    flat = {name: table.reset_index() for name, table in tables.items()}
    return output.summary(sequences, clusters), flat


def _routines(model: "tm.DNTM", args: argparse.Namespace) -> "Found":
    for name in _FORECAST_OPTIONS:
        if getattr(args, name) is not None:
            raise ValueError(f"--{name} is for a model of clusters; routines make no forecasts")
    if clock := model._parameters.layout.clock:
        args.slot = args.slot or f"{clock.slot:g}min"
        args.day_start = args.day_start or clock.start / 60
    read = reading.read_day_sequences if clock else reading.read_sequences
    days = _read(read, args, model.states_)
    routines = tm.Routines(model, days)
    summary = output.summary(days, routines)
    routines.names = [f"p_{k}" for k in range(len(routines))]  # the same headings for any log
    tables, names = routines.tables(), {"days": "predictions", "users": "predicted_users"}
    return summary, {names[n]: tables[n] for n in names if n in tables}


def run(args: argparse.Namespace) -> str:
    """Apply a saved model to a new log."""
    with output.draft_for(args.output, "predictions") as draft:
        model = tm.load(args.model)
        if isinstance(model, tm.MarkovMixture):
            summary, tables = _clusters(model, args)
        else:
            summary, tables = _routines(model, args)
        if draft is None:
            return f"{summary}\n\nAdd -o DIR to write each sequence's prediction."
        from trailmix.report.spreadsheets import write_tables

        write_tables(tables, draft)
        files = (str(Path(args.output, f"{name}.csv")) for name in tables)
        return f"{summary}\n\nWrote {' and '.join(files)}."

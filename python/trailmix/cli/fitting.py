"""``trailmix cluster`` and ``trailmix routines``. Options are named as the models' arguments."""

import argparse
import inspect
import re
from collections.abc import Iterable
from typing import Any

import trailmix as tm
from trailmix.base.arguments import whole_number
from trailmix.cli import output, reading
from trailmix.data.labels import Label

_MAX_SIZE = 10_000


def _numbers(text: str) -> list[int]:
    """Such as 4, 1-8 or 2,4,8."""
    numbers: set[int] = set()
    for part in text.split(","):
        ends = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        if not ends or not 1 <= int(ends[1]) <= int(ends[2] or ends[1]) <= _MAX_SIZE:
            raise argparse.ArgumentTypeError(
                f"give a number, a range such as 1-8 or a list such as 2,4,8, from 1 to "
                f"{_MAX_SIZE:,}, not {text!r}"
            )
        numbers.update(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
    return sorted(numbers)


_WHOLE: dict[str, Any] = {"type": int, "metavar": "N"}
_REAL: dict[str, Any] = {"type": float, "metavar": "X"}
_SIZES: dict[str, Any] = {"type": _numbers, "metavar": "K"}


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--random-state", default=0, help="the seed (0)", **_WHOLE)
    add("--n-threads", help="results do not depend on it (all)", **_WHOLE)


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("-k", "--n-clusters", default=[4], help="a number, or a range such as 1-8 (4)", **_SIZES)
    add("--criterion", choices=("auto", "bic", "aic", "icl", "cv"), help="to choose in a range")
    add("--cv", help="also cross-validate by user, over this many folds", **_WHOLE)
    add(
        "--order", type=_numbers, default=[1], metavar="N", help="states remembered, or a range (1)"
    )
    add("--end-state", action="store_true", help="model where sequences stop")
    add("--goals", nargs="+", metavar="STATE", help="with --end-state, the states to reach")
    add("--by", choices=("sequence", "user"), help="what is clustered (sequence)")
    add(
        "--covariates", nargs="+", action="extend", metavar="COLUMN", help="that membership follows"
    )
    add("--forbidden", nargs=2, action="append", metavar=("FROM", "TO"), help="cannot happen")
    add("--smoothing", help="pseudo-counts; 0 is maximum likelihood", **_REAL)
    add("--method", choices=("search", "em"), help="em is the paper's algorithm (search)")
    add("--n-init", help="the effort of the search", **_WHOLE)
    add("--max-iter", help="the most steps in one run", **_WHOLE)
    add("--tol", help="stop at this relative gain", **_REAL)
    add("--time-limit", type=float, metavar="SECONDS", help="then take the best fit so far")
    add("--bootstrap", help="refit this many times, for stability and intervals", **_WHOLE)
    _add_run_options(parser)
    reading.add_sequence_options(parser)


def add_routine_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("-k", "--n-topics", default=[8], help="a number, or a list such as 5,10,20 (8)", **_SIZES)
    add("--ngram", help="the slots in an n-gram (8)", **_WHOLE)
    add("--bands", help="the parts of the day that labels tell apart (8)", **_WHOLE)
    add("--stride", help="the slots between the starts of n-grams (1)", **_WHOLE)
    add("--alpha", help="the prior count of a routine in a day", **_REAL)
    add("--beta", help="the prior count of a label", **_REAL)
    add("--learn-priors", action=argparse.BooleanOptionalAction, help="learn alpha and beta (yes)")
    add("--normalization", choices=("conditional", "joint"), help="joint is as the paper prints")
    add("--n-sweeps", help="Gibbs sweeps", **_WHOLE)
    add("--n-samples", help="the most samples to average", **_WHOLE)
    _add_run_options(parser)
    reading.add_day_options(parser)


def _given(args: argparse.Namespace, function: Any, *but: str) -> dict[str, Any]:
    names = inspect.signature(function).parameters.keys() - but
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def as_labels(texts: Iterable[Label], states: Iterable[Label]) -> list[Label]:
    """The states that are written as these texts, since a command line has no integers."""
    by_text = {str(state): state for state in states}
    return [by_text.get(str(text), text) for text in texts]


def cluster(args: argparse.Namespace) -> str:
    """Find kinds of behaviour, with a mixture of Markov chains."""
    if args.goals and not args.end_state:
        raise ValueError("--goals needs --end-state")
    if args.bootstrap is not None:
        whole_number("--bootstrap", args.bootstrap, 2)
    with output.draft_for(args.output, "results") as draft:
        sequences = reading.read_sequences(args)
        if args.by == "user" and sequences.users is None:
            raise ValueError("--by user needs --user")
        params = _given(args, tm.MarkovMixture, "n_clusters", "order")
        if args.forbidden:
            params["forbidden"] = [tuple(as_labels(p, sequences.states)) for p in args.forbidden]
        goals = args.goals and as_labels(args.goals, sequences.states)
        if len(args.n_clusters) > 1 or len(args.order) > 1 or args.criterion or args.cv is not None:
            choice = tm.select_clusters(sequences, **_given(args, tm.select_clusters), **params)
            clusters = tm.Clusters(choice, sequences, goals)
        else:
            model = tm.MarkovMixture(*args.n_clusters, order=args.order[0], **params)
            clusters = tm.Clusters(model.fit(sequences), sequences, goals)
        if args.bootstrap:
            clusters.bootstrap(args.bootstrap, args.random_state)
        output.save(draft, clusters, f"Clusters in {output.names_of(args.files)}")
        parts = (clusters.choice or "", clusters, clusters.resampled or "")
        return output.summary(sequences, *parts, output.written(args.output))


def routines(args: argparse.Namespace) -> str:
    """Find long daily routines, with the distant n-gram topic model."""
    with output.draft_for(args.output, "results") as draft:
        days, params = reading.read_day_sequences(args), _given(args, tm.DNTM, "n_topics")
        choice = tm.select_topics(days, args.n_topics, **params) if args.n_topics[1:] else None
        model = choice.best if choice else tm.DNTM(*args.n_topics, **params).fit(days)
        found = tm.Routines(model, days)
        output.save(draft, found, f"Routines in {output.names_of(args.files)}")
        return output.summary(days, choice or "", found, output.written(args.output))

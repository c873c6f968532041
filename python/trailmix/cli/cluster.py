"""``trailmix cluster``. Options are named as the mixture's arguments."""

import argparse
from collections.abc import Iterable
from functools import partial

import trailmix as tm
from trailmix.base.arguments import whole_number
from trailmix.cli import output, reading
from trailmix.cli.fitting import REAL, SIZES, WHOLE, add_run_options, arguments_for, sizes
from trailmix.data.labels import Label
lazy from trailmix.results.arrivals import checked_states
lazy from trailmix.results.attribute_profiles import as_text


def _auto_or_number(text: str) -> str | float:
    return text if text == "auto" else float(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("-k", "--n-clusters", default=[4], help="a number, or a range such as 1-8 (4)", **SIZES)
    add("--criterion", choices=("auto", "bic", "aic", "icl", "cv"), help="to choose in a range")
    add("--cv", help="the folds of cross-validation by user (3)", **WHOLE)
    add(
        "--order",
        type=partial(sizes, least=0),
        default=[1],
        metavar="N",
        help="states remembered, or a range (1)",
    )
    add("--clock", choices=("step", "day", "week"), help="let the chances depend on this time")
    add("--bands", help="the parts of the clock (each step; 8 a day; 28 a week)", **WHOLE)
    add("--waits", action="store_true", help="also model the time between events")
    add("--end-state", action="store_true", help="model where sequences stop")
    add("--goals", nargs="+", metavar="STATE", help="count who reaches each of these")
    add("--funnel", nargs="+", metavar="STATE", help="count who passes these steps, in order")
    add("--funnel-by", metavar="COLUMN", help="divide the funnel by this, and not by cluster")
    add("--by", choices=("sequence", "user"), help="what is clustered (sequence)")
    add(
        "--covariates", nargs="+", action="extend", metavar="COLUMN", help="that membership follows"
    )
    add("--forbidden", nargs=2, action="append", metavar=("FROM", "TO"), help="cannot happen")
    add(
        "--personal", action="store_true", help="give each unit its own habits around its cluster's"
    )
    add(
        "--smoothing",
        type=_auto_or_number,
        metavar="X",
        help="pseudo-counts, 0 for none (auto: learnt)",
    )
    add("--method", choices=("search", "em"), help="em is the paper's algorithm (search)")
    add("--n-init", help="the effort of the search", **WHOLE)
    add("--max-iter", help="the most steps in one run", **WHOLE)
    add("--tol", help="stop at this relative gain", **REAL)
    add("--time-limit", type=float, metavar="SECONDS", help="then take the best fit so far")
    add("--bootstrap", help="refit this many times, for stability and intervals", **WHOLE)
    add(
        "--profile-by", nargs="+", action="extend", default=[], metavar="COLUMN",
        help="describe the clusters by these, which the fit does not use",
    )  # fmt: skip
    add("--unusual", help="list this many of the oddest sequences, with reasons", **WHOLE)
    add_run_options(parser)
    reading.add_options(parser, sequences=True)


def run(args: argparse.Namespace) -> str:
    """Fit, write the results, and return the text to print."""
    if args.funnel_by and not args.funnel:
        raise ValueError("--funnel-by needs --funnel")
    if args.bootstrap is not None:
        whole_number("--bootstrap", args.bootstrap, 2)
    if args.unusual is not None:
        whole_number("--unusual", args.unusual, 1)
    with output.draft_for(args.output, "results", args.files) as draft:
        _keep_profiled_columns(args)
        sequences = reading.read_sequences(args)
        if args.by == "user" and sequences.users is None:
            raise ValueError("--by user needs --user")
        params = arguments_for(args, tm.MarkovMixture, "n_clusters", "order")
        if args.forbidden:
            params["forbidden"] = [tuple(_as_labels(p, sequences.states)) for p in args.forbidden]
        goals = _states_of("--goals", args.goals, sequences.states)
        funnel = _states_of("--funnel", args.funnel, sequences.states)
        has_range = len(args.n_clusters) > 1 or len(args.order) > 1
        if has_range or args.criterion or args.cv is not None:
            choice = tm.select_clusters(
                sequences, **arguments_for(args, tm.select_clusters) | params
            )
            clusters = tm.Clusters(choice, sequences, goals, funnel, args.funnel_by)
        else:
            model = tm.MarkovMixture(*args.n_clusters, order=args.order[0], **params)
            clusters = tm.Clusters(model.fit(sequences), sequences, goals, funnel, args.funnel_by)
        if args.bootstrap:
            clusters.bootstrap(args.bootstrap, args.random_state)
        clusters.profiled = list(dict.fromkeys([*args.profile_by, *clusters.profiled]))
        profiles = [as_text(name, clusters.profile_by(name)) for name in args.profile_by]
        if args.unusual:
            clusters._n_unusual = args.unusual
        oddest = output.unusual(clusters, args.unusual)
        output.save(draft, clusters, f"Clusters in {output.names_of(args.files)}")
        parts = (clusters.choice or "", clusters, *profiles, clusters.resampled or "", oddest)
        return output.summary(sequences, *parts, output.written(args.output))


def _keep_profiled_columns(args: argparse.Namespace) -> None:
    """Add them to ``--attributes``, but for those that the reader makes when it cuts the log."""
    cuts = {"session": args.session, "date": args.period, "start": args.gap}
    wanted = [*args.profile_by, args.funnel_by] if args.funnel_by else args.profile_by
    columns = [name for name in wanted if cuts.get(name) is None]
    if columns:
        args.attributes = list(dict.fromkeys([*(args.attributes or []), *columns]))


def _states_of(option: str, texts: list[str] | None, states: list[Label]) -> list[Label] | None:
    """Checked before the fit, so that a slip of the pen costs no time."""
    return checked_states(option, _as_labels(texts, states), states) if texts else None


def _as_labels(texts: Iterable[Label], states: Iterable[Label]) -> list[Label]:
    """The states that are written as these texts, since a command line has no integers."""
    by_text = {str(state): state for state in states}
    return [by_text.get(str(text), text) for text in texts]

"""``trailmix routines``. Options are named as the DNTM's arguments."""

import argparse

import trailmix as tm
from trailmix.cli import output, reading
from trailmix.cli.fitting import REAL, SIZES, WHOLE, add_run_options, arguments_for


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("-k", "--n-topics", default=[8], help="a number, or a list such as 5,10,20 (8)", **SIZES)
    add("--ngram", help="the slots in an n-gram (8)", **WHOLE)
    add("--bands", help="the parts of the day that labels tell apart (8)", **WHOLE)
    add("--stride", help="the slots between the starts of n-grams (1)", **WHOLE)
    add("--alpha", help="the prior count of a routine in a day", **REAL)
    add("--beta", help="the prior count of a label", **REAL)
    add("--learn-priors", action=argparse.BooleanOptionalAction, help="learn alpha and beta (yes)")
    add("--normalization", choices=("conditional", "joint"), help="joint is as the paper prints")
    add("--n-sweeps", help="Gibbs sweeps", **WHOLE)
    add("--n-samples", help="the most samples to average", **WHOLE)
    add_run_options(parser)
    reading.add_options(parser, days=True)


def run(args: argparse.Namespace) -> str:
    """Fit, write the results, and return the text to print."""
    with output.draft_for(args.output, "results", args.files) as draft:
        days = reading.read_day_sequences(args)
        params = arguments_for(args, tm.DNTM, "n_topics")
        choice = None
        if len(args.n_topics) > 1:
            choice = tm.select_topics(days, args.n_topics, **params)
            model = choice.best
        else:
            model = tm.DNTM(args.n_topics[0], **params).fit(days)
        routines = tm.Routines(model, days)
        output.save(draft, routines, f"Routines in {output.names_of(args.files)}")
        return output.summary(days, choice or "", routines, output.written(args.output))

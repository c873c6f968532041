"""Shorthand for the readers' tests."""

import trailmix as tm

COLUMNS = {"user": "user", "time": "time", "state": "state"}


def events(source, **options):
    return tm.read_events(source, **COLUMNS | options)


def days(source, **options):
    return tm.read_days(source, **COLUMNS | options)


def dates(sequences, name="date"):
    return sequences.attributes[name].astype(str).tolist()


def drawn(sequences):
    """Each sequence as a string of its labels' first letters, with "." for a gap."""
    return ["".join(str(label or ".")[0] for label in labels) for labels in sequences]


def contents(sequences):
    """All that a model or a table can see, for comparing two readings."""
    users = None if sequences.users is None else sequences.users.tolist()
    attributes = {name: list(map(str, values)) for name, values in sequences.attributes.items()}
    return list(sequences), sequences.states, users, sequences.weights.tolist(), attributes

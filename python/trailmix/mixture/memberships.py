"""Posteriors as a labelled table."""

import pandas as pd

from trailmix.data.sequences import Sequences
from trailmix.mixture.states import Floats


def membership_table(posteriors: Floats) -> pd.DataFrame:
    """The best cluster, and each posterior ``p_k``."""
    table = pd.DataFrame(posteriors).add_prefix("p_")
    table.insert(0, "cluster", posteriors.argmax(axis=1))
    return table


def described(table: pd.DataFrame, sequences: Sequences) -> pd.DataFrame:
    """With each sequence's user and attributes in front. A name in use gets an underscore."""
    about = {} if sequences.users is None else {"user": sequences.users}
    for name, values in sequences.attributes.items():
        while name in about or name in table or name == table.index.name:
            name += "_"
        about[name] = values
    return pd.concat([pd.DataFrame(about, table.index), table], axis=1)

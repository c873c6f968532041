"""The data of the mixture paper (Shmileva and Sarzhan), prepared as the paper prepares it."""

from collections.abc import Sequence

import numpy as np

from trailmix.data.sequences import Sequences
from trailmix.io.clock import Zone
from trailmix.io.events import read_events
from trailmix.io.recording import recorded
from trailmix.io.table import Source

# The categories in the order of the paper, each with its other spellings.
CATEGORIES: dict[str, list[str]] = {
    "Food": [],
    "Art & Entertainment": ["Arts & Entertainment"],
    "College & Education": ["Colleges & Universities"],
    "Home/Work": ["Home / Work / Other", "Homes, Work, Others", "Home, Work, Others"],
    "Nightlife": ["Nightlife Spots"],
    "Parks & Outdoors": ["Great Outdoors"],
    "Shops": [],
    "Travel": ["Travel Spots"],
}
_CATEGORY_OF = {
    spelling.casefold(): category
    for category, others in CATEGORIES.items()
    for spelling in (category, *others)
}


@recorded
def read_weeplaces(
    path: Source,
    *,
    city: str | Sequence[str],
    tz: Zone,
    min_length: int = 2,
    min_user_events: int = 10,
    encoding: str | None = None,
    skip: int | None = None,
) -> Sequences:
    """One sequence of the paper's eight categories for each user's local week in a city.

    It keeps 2009 to 2011, then users with ``min_user_events`` check-ins in the city, then weeks
    with ``min_length``. A check-in with no known category is a gap.

    Args:
        city: The city's name in the file, or several names.
    """
    weeks = read_events(
        path,
        user="userid",
        time="datetime",
        state="category",
        period="week",
        tz=tz,
        utc=True,
        where={"city": city},
        since="2009-01-01",
        before="2012-01-01",
        state_map=lambda label: _CATEGORY_OF.get(str(label).split(":")[0].strip().casefold()),
        encoding=encoding,
        skip=skip,
    )
    states = list(CATEGORIES)
    codes, _ = weeks.codes_for(states)
    as_whole = np.zeros(len(weeks), bool)  # the paper scores the start of every week
    weeks = weeks._with(codes=codes, states=states, _began_earlier=as_whole)
    return weeks.filter(min_length, min_user_events)

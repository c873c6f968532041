"""Files and data frames to Sequences."""

from trailmix.io.days import read_days
from trailmix.io.events import read_events
from trailmix.io.lines import read_lines
from trailmix.io.log import NoEventsError
from trailmix.io.places import find_places, name_places
from trailmix.io.recording import READERS, options_of
from trailmix.io.replaying import replay
from trailmix.io.spells import read_spells
from trailmix.io.weeplaces import read_weeplaces
from trailmix.io.wide import read_wide

__all__ = [
    "READERS",
    "NoEventsError",
    "find_places",
    "name_places",
    "options_of",
    "read_days",
    "read_events",
    "read_lines",
    "read_spells",
    "read_weeplaces",
    "read_wide",
    "replay",
]

"""Columns of latitude and longitude: their unit, and whether they have changed places."""

import re
from datetime import datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from trailmix.io import clock
from trailmix.io.columns import Column

type Degrees = NDArray[np.float64]

_LARGEST = {"lat": 90.0, "lon": 360.0}
_E7 = 1e7  # Google's exports count ten-millionths of a degree, in columns such as latitudeE7
_LATITUDE = re.compile(r"(?i)(.*[\W_])?lat(itude)?(_?e7)?")
_LONGITUDE = re.compile(r"(?i)(.*[\W_])?(lon|lng|long|longitude)(_?e7)?")

_ANTARCTIC = -60  # degrees. Nobody lives further south, where swapped fixes of the Americas land
_TIME_A_DEGREE = timedelta(minutes=4)  # of longitude, by the sun
_NEAR_MERIDIAN = 20  # degrees. Most of a time zone lies this near to the meridian of its clocks
_FAR_FROM_MERIDIAN = 32  # and, western China aside, none of it lies this far


def coordinate_columns(lat: Column, lon: Column) -> dict[str, tuple[Column, float]]:
    """Each column with the largest size that its numbers may have, for a ``Query``."""
    if _LONGITUDE.fullmatch(str(lat)) and _LATITUDE.fullmatch(str(lon)):
        raise ValueError(f"lat={lat!r} and lon={lon!r} are swapped; exchange them")
    columns = {}
    for name, column in (("lat", lat), ("lon", lon)):
        units_a_degree = _E7 if str(column).upper().endswith("E7") else 1
        columns[name] = (column, _LARGEST[name] * units_a_degree)
    return columns


def in_degrees(numbers: Degrees) -> Degrees:
    """The numbers tell their unit, as a column may have been converted and kept its name."""
    is_e7 = (np.abs(numbers) > _LARGEST["lon"]).any()
    return numbers / _E7 if is_e7 else numbers


def refuse_swapped(lats: Degrees, lons: Degrees, zone: tzinfo | None) -> None:
    """Stop if the positions make sense only with latitude and longitude exchanged."""
    lat, lon = float(np.median(lats)), float(np.median(lons))
    name = (clock.zone_name(zone) if zone else None) or ""
    if abs(lon) > _LARGEST["lat"] or "UTC" in name or name.startswith("Antarctica"):
        return
    if lat < _ANTARCTIC:
        where = "in the Antarctic"
    elif zone and _fits_only_swapped(lat, lon, zone):
        where = f"far outside the time zone {zone}"
    else:
        return
    raise ValueError(
        f"latitude and longitude seem to be swapped: latitude {lat:.2f}, longitude {lon:.2f} is "
        f"{where}; exchange lat= and lon=, or pass the tz= of that place"
    )


def _fits_only_swapped(lat: float, lon: float, zone: tzinfo) -> bool:
    # Summer time puts the clocks forward, so the smaller offset is that of the zone's meridian.
    offsets = [zone.utcoffset(datetime(2020, month, 15)) or timedelta(0) for month in (1, 7)]
    meridian = min(offsets) / _TIME_A_DEGREE
    return abs(lon - meridian) > _FAR_FROM_MERIDIAN and abs(lat - meridian) < _NEAR_MERIDIAN

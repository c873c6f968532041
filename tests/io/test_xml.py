"""XES and GPX, and the XML that is refused."""

import gzip

import pytest

import trailmix as tm

XES = """<?xml version="1.0" encoding="{}"?>
<log xmlns="http://www.xes-standard.org/">
  <global scope="event"><string key="concept:name" value="__INVALID__"/></global>
  <classifier name="Activity" keys="concept:name"/>
  <string key="concept:name" value="The log"/>
  <trace>
    <event>
      <string key="concept:name" value="pay &amp; go">
        <id key="concept:name" value="x"/></string>
      <date key="time:timestamp" value="2020-05-03T09:00:00+02:00"/>
      <container key="cost"><int key="total" value="5"/></container>
    </event>
    <event>
      <date key="time:timestamp" value="2020-05-01T09:00:00+02:00"/>
      <string key="concept:name" value="café"/>
    </event>
    <event><date key="time:timestamp" value="2020-05-02T09:00:00+02:00"/></event>
    <string key="concept:name" value="007"/>
  </trace>
  <trace>
    <string key="concept:name" value="7"/><int key="age" value="40"/>
    <event>
      <string key="concept:name" value="ask"/>
      <date key="time:timestamp" value="2020-05-01T10:00:00+02:00"/>
    </event>
  </trace>
</log>"""
LOG = XES.format("UTF-8")
COLUMNS = {"user": "case:concept:name", "time": "time:timestamp", "state": "concept:name"}


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.xes", LOG),
        ("a.xes.gz", gzip.compress(LOG.encode())),
        ("no suffix", LOG.partition("\n")[2]),
        ("latin.xes", XES.format("ISO-8859-1").encode("latin-1")),
        ("mac.xes", XES.format("macintosh").encode("mac-roman")),
        ("wide.xes", XES.format("UTF-16").encode("utf-16")),
    ],
    ids=lambda value: value[:9],
)
def test_a_process_log(write, name, contents):
    cases = tm.read_events(write(contents, name), **COLUMNS, attributes=["case:age", "cost.total"])
    assert dict(zip(cases.users, cases, strict=True)) == {
        "007": ["café", None, "pay & go"],
        "7": ["ask"],
    }
    first, second = (cases.users.tolist().index(user) for user in ("007", "7"))
    assert (cases.attributes["cost.total"][first], cases.attributes["case:age"][second]) == (5, 40)


def test_traces_have_numbers(write):
    cases = tm.read_events(write(LOG), user="trace", state="concept:name")
    assert list(cases) == [["pay & go", "café", None], ["ask"]]


def test_tracks_without_waypoints_or_routes(write):
    def track(name, lat, hour):
        points = "".join(
            f'<g:trkpt lon="2.3" lat="{lat}"><g:time>\n2024-03-05T{hour:02}:{minute}:00Z</g:time>'
            "<g:extensions><x:time>0</x:time><x:hr>70</x:hr></g:extensions></g:trkpt>"
            for minute in (10, 30, 50)
        )
        return f"<g:trk><g:name>{name}</g:name><g:trkseg>{points}</g:trkseg></g:trk>"

    elsewhere = 'lat="1" lon="1"><g:time>2024-03-05T01:20:00Z</g:time>'
    path = write(
        '<g:gpx xmlns:g="http://www.topografix.com/GPX/1/1" xmlns:x="urn:x">'
        f"<g:wpt {elsewhere}</g:wpt><g:rte><g:rtept {elsewhere}</g:rtept></g:rte>"
        f"{track('night', 48.8, 1)}{track('day', 48.9, 10)}</g:gpx>"
    )
    stays = tm.find_places(path, lat="lat", lon="lon", time="time", tz="Europe/Paris")
    assert stays["place"].tolist() == ["home", "work"]
    tracks = tm.read_events(path, user="track", state=["track:name", "hr"])
    assert list(tracks) == [["night+70"] * 3, ["day+70"] * 3]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("<rows><row><state>a</state></row></rows>", "XML with the root 'rows'"),
        ('<?xml version="1.0"?><log><entry/></log>', "XML with no events"),
        ('<!DOCTYPE log [<!ENTITY a "b">]><log>&a;</log>', "XML with a DOCTYPE"),
        ('<!DOCTYPE log SYSTEM "log.dtd"><log/>', "XML with a DOCTYPE"),
        (LOG.replace("ask", "&ask;"), "line 23: .*undefined entity"),
        (LOG.removesuffix("</log>"), "damaged or cut short"),
        (LOG.replace("2020-05-01T10:00:00+02:00", "soon"), "line 22: 'soon' is not"),
        (LOG.replace('string key="concept:name" value="ask"', 'list key="concept:name"'), "nested"),
        (XES.format("runes"), "unknown encoding: runes; pass encoding="),
        ('<log a="1">' + "<list>" * 200, "nested over 100 deep"),
    ],
    ids=range(10),
)
def test_what_is_refused(write, contents, message):
    with pytest.raises(ValueError, match=message):
        tm.read_events(write(contents), **COLUMNS)


def test_names_in_angle_brackets_are_no_xml(write):
    assert tm.read_events(write("<ID>\t<STATE>\n1\ta\n"), state="<STATE>").states == ["a"]

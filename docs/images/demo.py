"""Draw demo.png from the data of `trailmix demo`: python docs/images/demo.py"""

from pathlib import Path

from PIL import Image

import trailmix as tm

log = tm.simulate.check_ins(random_state=0).log
weeks = tm.read_events(log, user="user", time="time", state="category", period="week")
clusters = tm.Clusters(tm.MarkovMixture(4, random_state=0).fit(weeks), weeks)
path = Path(__file__).with_suffix(".png")
tm.plot.journeys(clusters).savefig(path, dpi=150)
with Image.open(path) as image:  # 256 colours make a smaller file
    small = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
small.save(path, optimize=True)

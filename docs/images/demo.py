"""Draw demo.png from the data of `trailmix demo`: python docs/images/demo.py"""

import io
from pathlib import Path

from PIL import Image

import trailmix as tm

log = tm.simulate.check_ins(random_state=0).log
weeks = tm.read_events(log, user="user", time="time", state="category", period="week")
clusters = tm.Clusters(tm.MarkovMixture(4, random_state=0).fit(weeks), weeks)

image = io.BytesIO()
tm.plot.journeys(clusters).savefig(image, format="png", dpi=160)
Image.open(image).quantize(256, Image.Quantize.FASTOCTREE).save(
    Path(__file__).with_suffix(".png"), optimize=True
)

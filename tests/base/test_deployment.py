"""What both models keep beside their parameters: the recipe, names, descriptions and goals."""

import json

import numpy as np
import pytest

import trailmix as tm

MODELS = [
    lambda: tm.MarkovMixture(2, end_state=True, n_init=2, random_state=0),
    lambda: tm.DNTM(2, 2, n_sweeps=10, random_state=0),
]
each_model = pytest.mark.parametrize("make", MODELS, ids=["mixture", "DNTM"])


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.txt").write_text("a a b a b a\nc d c d d c\n" * 6 + "a x b\n")
    (tmp_path / "new.txt").write_text("a a x y c\n" * 5)
    return tm.read_lines("old.txt", min_state_count=3, collapse_repeats=True)


def results(model, data):
    return (tm.Routines if isinstance(model, tm.DNTM) else tm.Clusters)(model, data)


def reloaded(model):
    model.save("model.npz")
    return tm.load("model.npz")


@each_model
def test_a_saved_model_reads_as_its_data_was_read(make, data):
    model = reloaded(make().fit(data))
    assert model.recipe_ == data.recipe
    assert model.read("new.txt")[0] == ["a", "other", "c"]
    with pytest.warns(UserWarning, match="collapse_repeats=False is used"):
        assert len(model.read("new.txt", collapse_repeats=False)[0]) == 5


def test_chosen_models_have_the_recipe(data):
    models = tm.select_clusters(data, [1, 2], n_init=2, random_state=0).models
    models.append(tm.select_topics(data, [1, 2], ngram=2, n_sweeps=10, random_state=0).best)
    assert [model.recipe_ for model in models] == [data.recipe] * 3


@each_model
def test_read_needs_a_fit_to_a_readers_result(make, data):
    with pytest.raises(ValueError, match="not fitted"):
        make().read("new.txt")
    refitted = make().fit(data).fit(list(data))
    with pytest.raises(ValueError, match="does not record how its data was read"):
        reloaded(refitted).read("new.txt")


@each_model
def test_names_go_with_the_results_own_model_until_a_refit(make, data):
    model = make().fit(data)
    found = results(model, data)
    suggested = list(found.names)
    found.names = {1: "東京"}
    loaded = reloaded(found.model)
    assert list(results(loaded, loaded.read("new.txt")).names) == [suggested[0], "東京"]
    assert list(results(model, data).names) == suggested
    assert list(results(loaded.fit(data), data).names) == suggested


@each_model
def test_write_results_saves_the_names_that_it_shows(make, data):
    found = results(make().fit(data), data)
    tm.write_results(found, "out")
    new = found.model.read("new.txt")
    assert results(tm.load("out/model.npz"), new).names == found.names
    assert results(found.model, new).names != found.names


def test_goals_and_given_descriptions_are_kept(data):
    model = MODELS[0]().fit(data)
    clusters = tm.Clusters(model, data, goals=["d"])
    clusters.descriptions = {0: "Mine."}
    loaded, new = reloaded(clusters.model), model.read("new.txt")
    again = tm.Clusters(loaded, new)
    assert list(again.reach) == ["d"]
    assert again.descriptions == ["Mine.", tm.Clusters(model, new).descriptions[1]]
    assert list(tm.Clusters(loaded, new, goals=["b"]).reach) == ["b"]
    assert len(tm.Clusters(model, data).reach.columns) > 1


@each_model
@pytest.mark.parametrize(
    "damage", [{"names": ["one"]}, {"names": "ab"}, {"descriptions": [1, 2]}, {"goals": [[]]}]
)
def test_damaged_annotations_are_refused(make, data, damage):
    make().fit(data).save("model.npz")
    with np.load("model.npz") as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    header["annotations"] |= damage
    np.savez("model.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    with pytest.raises(ValueError, match="damaged"):
        tm.load("model.npz")

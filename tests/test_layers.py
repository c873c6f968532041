"""Imports within the package point one way. Imports made only for type checking count too."""

import ast
import graphlib
from pathlib import Path

import pytest

import trailmix as tm

PACKAGE = Path(tm.__file__).parent

# From the bottom up. A part is a package or a module, and may import itself and lower layers.
LAYERS = [
    ["_core"],
    ["base"],
    ["data"],
    ["io"],
    ["base.annotations"],
    ["base.estimator"],
    ["mixture", "topics"],
    ["forecast"],
    ["base.loading", "results", "simulate"],
    ["plot"],
    ["report"],
    ["__init__"],
    ["cli"],
    ["__main__"],
]
LAYER_OF = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def import_graph(package):
    """Each module, named as in "io.events" or "io.__init__", and those that it imports."""
    paths = {
        ".".join(path.relative_to(package).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    modules = {*paths, "_core"}
    graph = {}
    for module, path in paths.items():
        names = imported_names(module, path.read_text(encoding="utf-8"))
        graph[module] = {module_of(name[1:], modules) for name in names if name[0] == "trailmix"}
    return graph


def imported_names(module, source):
    """The full name of everything that the source imports, split at its dots."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = ["trailmix", *module.split(".")][: -node.level] if node.level else []
            parent += node.module.split(".") if node.module else []
            yield from ([*parent, alias.name] for alias in node.names)


def module_of(name, modules):
    """The module that a dotted name stands for, or is defined in."""
    for candidate in (".".join(name), ".".join([*name, "__init__"])):
        if candidate in modules:
            return candidate
    return module_of(name[:-1], modules)


def part_of(module):
    return module if module in LAYER_OF else module.split(".")[0]


def upward_imports(graph):
    return sorted(
        f"{module} imports {imported}"
        for module, imports in graph.items()
        for imported in imports
        if part_of(imported) != part_of(module)
        and LAYER_OF[part_of(imported)] >= LAYER_OF[part_of(module)]
    )


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_no_import_goes_in_a_circle():
    assert circle_in(import_graph(PACKAGE)) == []


def test_imports_point_down():
    assert upward_imports(import_graph(PACKAGE)) == []


@pytest.mark.parametrize(
    "line",
    [
        "import trailmix.plot.days",
        "import trailmix as tm",
        "from trailmix import plot",
        "from trailmix.plot.days import routine",
        "from ..plot import days",
        "if TYPE_CHECKING: from trailmix.plot import days",
        "def late(): import trailmix.plot",
    ],
)
def test_every_form_of_import_is_seen(tmp_path, line):
    sources = {
        "__init__.py": "from trailmix import plot",
        "plot/__init__.py": "from trailmix.plot import days",
        "plot/days.py": "from trailmix.io.days import read_days",
        "io/days.py": line,
    }
    for name, source in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    graph = import_graph(tmp_path)
    (fault,) = upward_imports(graph)
    assert fault.startswith("io.days imports")
    assert "io.days" in circle_in(graph)

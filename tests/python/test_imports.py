"""The package's modules and folders depend on each other in one direction only."""

import ast
import graphlib
import itertools
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "src" / "python" / "shardcheck"


def import_graph(package):
    """The modules that each module imports: in functions and under `TYPE_CHECKING` too."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }

    def module(name):
        return next((found for found in (name, f"{name}.__init__") if found in files), None)

    def imported(importer, node):
        match node:
            case ast.Import():
                return [module(alias.name) for alias in node.names]
            case ast.ImportFrom():
                parents = importer.split(".")[: -node.level] if node.level else []
                source = ".".join(filter(None, [*parents, node.module]))
                names = [f"{source}.{alias.name}" for alias in node.names]
                # The extension module has no source here.
                return [module(n) or module(source) for n in names if n != "shardcheck._core"]
            case ast.Constant(str(text)) if text in files:  # For `importlib.import_module`.
                return [text]
        return []

    return {
        name: {
            target
            for node in ast.walk(ast.parse(path.read_text()))
            for target in imported(name, node)
            if target
        }
        for name, path in files.items()
    }


def find_cycle(graph):
    """A cycle among the files and folders of any one folder. A cycle of modules makes one too."""
    sorter = graphlib.TopologicalSorter()
    for importer, targets in graph.items():
        for target in targets - {importer}:
            # `a.b.c` importing `a.d.e` makes `a.b` depend on `a.d`.
            paths = (itertools.accumulate(n.split("."), "{}.{}".format) for n in (importer, target))
            sorter.add(*next(pair for pair in zip(*paths, strict=False) if pair[0] != pair[1]))
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return None


def test_imports_have_no_cycle():
    graph = import_graph(PACKAGE)
    assert "shardcheck.batch" in graph["shardcheck.api"]
    cycle = find_cycle(graph)
    assert cycle is None, " imports ".join(cycle)


@pytest.mark.parametrize(
    "back",
    [
        "def f():\n    from pkg import top",
        "if TYPE_CHECKING:\n    from ..top import Name",
        "importlib.import_module('pkg.top')",
    ],
)
def test_a_hidden_cycle_through_a_folder_is_found(tmp_path, back):
    folder = tmp_path / "pkg" / "folder"
    folder.mkdir(parents=True)
    (folder.parent / "top.py").write_text("import pkg.folder.one")
    (folder / "one.py").write_text("")
    (folder / "other.py").write_text(back)
    assert set(find_cycle(import_graph(folder.parent))) == {"pkg.top", "pkg.folder"}

"""The layers of the code, what importing costs, and the examples in docstrings."""

import ast
import doctest
import graphlib
import importlib
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle

SOURCE = Path(__file__).parents[1] / "src"
FILES = sorted(SOURCE.rglob("*.py"))
ENGINE = "core autograd ir ops compiler codegen cpu cuda collectives formats".split()
LAYERS = [*(f"oarlock.{name}" for name in ENGINE), "paddle", "op_test"]  # from the bottom up


def module_of(path):
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


def imports(path):
    """What a file imports when it runs. Annotations may also name a type from above."""
    tree = ast.parse(path.read_text("utf-8"))
    tree.body = [
        n for n in tree.body if getattr(getattr(n, "test", n), "id", "") != "TYPE_CHECKING"
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer(module):
    if module.partition(".")[0] in ("op", "gradient_checker", "decorator_helper", "testsuite"):
        return len(LAYERS)  # the siblings of operator tests
    if module.startswith("oarlock._pyinstaller"):
        return len(LAYERS)
    return next((at for at, name in enumerate(LAYERS) if f"{module}.".startswith(f"{name}.")), 0)


def test_imports_point_only_downwards():
    upwards = [
        (module_of(f), name)
        for f in FILES
        for name in imports(f)
        if layer(name) > layer(module_of(f)) and module_of(f) != "oarlock"  # the public names
    ]
    assert upwards == []


def test_the_files_below_the_ops_import_each_other_in_no_circle():
    modules = {module_of(f): f for f in FILES if f.stem != "__init__"}
    modules = {name: f for name, f in modules.items() if name.startswith(tuple(LAYERS[:3]))}
    needs = {
        name: {other for other in modules for i in imports(f) if f"{i}.".startswith(f"{other}.")}
        for name, f in modules.items()
    }
    assert len([*graphlib.TopologicalSorter(needs).static_order()]) == len(modules) > 20


def test_the_stubs_for_editors_are_current(in_child):
    script = SOURCE.parent / "tools" / "stubs.py"
    stale = in_child(f"""
        import runpy
        stubs = runpy.run_path({str(script)!r})["stubs"]()
        print([path.name for path, text in stubs.items() if path.read_text("utf-8") != text])
    """)
    assert stale == "[]", "run `make stubs`"


@pytest.mark.parametrize("script", ["op_types.py", "unavailable_names.py"])
def test_the_generated_pages_are_current(script):
    tool = runpy.run_path(str(SOURCE.parent / "tools" / script))
    assert tool["PAGE"].read_text("utf-8") == tool["page"](), "run `make stubs`"


def test_no_peer_is_imported():
    assert not {name.partition(".")[0] for f in FILES for name in imports(f)} & {"torch", "jax"}


def test_importing_loads_no_other_package(in_child):
    loaded = in_child("""
        import sys, numpy
        before = set(sys.modules)
        import paddle
        new = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(sorted(new - sys.stdlib_module_names))
        paddle.to_tensor([1, 2]), paddle.nn.Layer, paddle.optimizer.AdamW, paddle.io.Dataset
        print(sorted({"scipy", "llvmlite", "ml_dtypes", "PIL", "tqdm"} & set(sys.modules)))
    """)
    assert loaded.splitlines() == ["['paddle']", "[]"]


def test_a_mixed_installation_is_refused(in_child, tmp_path):
    (tmp_path / "paddle").mkdir()
    shutil.copy(SOURCE / "paddle" / "__init__.py", tmp_path / "paddle")
    (tmp_path / "paddlepaddle_gpu-3.3.1.dist-info").mkdir()
    message = in_child("try:\n import paddle\nexcept ImportError as error:\n print(error)")
    assert "pip uninstall paddlepaddle_gpu oarlock" in message


@pytest.mark.parametrize("name", [module_of(f) for f in FILES if ">>>" in f.read_text("utf-8")])
def test_docstring_examples(name):
    module = importlib.import_module(name)
    failed, tried = doctest.testmod(module, extraglobs={"paddle": paddle, "np": np})
    assert tried and not failed


def test_every_layer_and_optimizer_has_an_example():
    kinds = paddle.nn.Layer, paddle.optimizer.Optimizer
    values = [
        getattr(module, name) for module in (paddle.nn, paddle.optimizer) for name in module.__all__
    ]
    classes = [x for x in values if isinstance(x, type) and issubclass(x, kinds)]
    assert (
        len(classes) > 150 and [x.__name__ for x in classes if ">>>" not in (x.__doc__ or "")] == []
    )


PAGES = [*sorted(SOURCE.parent.glob("*.md")), *sorted(SOURCE.parent.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_and_make_targets_in_the_manual(page):
    text = page.read_text("utf-8")
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        titles = re.findall(r"^#+ (.*)", (page.parent / (name or page)).read_text("utf-8"), re.M)
        slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
        assert not anchor or anchor in slugs, f"{name}#{anchor}"
    targets = re.findall(r"^([\w-]+):", (SOURCE.parent / "Makefile").read_text("utf-8"), re.M)
    assert set(re.findall(r"(?:^|`)make ([\w-]+)[` \n]", text)) <= set(targets)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_snippets_in_the_manual(page, in_child, tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    (tmp_path / "page.py").write_text(code, "utf-8")  # to_static reads a function's source
    in_child("import runpy; runpy.run_path('page.py', run_name='__main__')")

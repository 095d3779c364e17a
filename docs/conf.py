"""The site of `make docs`: the README, these pages, and a reference made from the docstrings."""

import importlib
import inspect
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "build" / "reference"
MODULES = """
paddle paddle.Tensor paddle.nn paddle.nn.functional paddle.nn.initializer paddle.optimizer
paddle.optimizer.lr paddle.io paddle.autograd paddle.amp paddle.linalg paddle.fft paddle.jit
paddle.static paddle.inference paddle.distributed paddle.distribution paddle.sparse paddle.metric
paddle.vision.transforms paddle.vision.ops paddle.vision.models paddle.quantization
""".split()
GUIDES = "moving service detector language-model windows".split()

project = html_title = "Oarlock"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
include_patterns = ["*.md", "docs/*.md", "docs/guides/*.md", "build/reference/*.rst"]
exclude_patterns = [".*", "build/site"]  # it would walk the environments, and their links
root_doc = "README"
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
add_module_names = False


def _members(name, classes):
    """Each public name's directive."""
    if name == "paddle.Tensor":
        return [".. autoclass:: paddle.Tensor\n   :members:\n"]
    module, found = importlib.import_module(name), []
    for member in sorted(module.__all__, key=str.lower):
        value = getattr(module, member)
        if member == "Tensor" or (inspect.getdoc(value) or "").startswith("Unavailable"):
            continue
        if inspect.isclass(value) and (value.__module__, member) not in classes:
            classes.add((value.__module__, member))
            found.append(f".. autoclass:: {member}\n   :members:\n")
        elif inspect.isroutine(value):
            found.append(f".. autofunction:: {member}\n")
    return [f".. module:: {name}\n", *found]


def write_reference(app):
    shutil.rmtree(REFERENCE, ignore_errors=True)
    REFERENCE.mkdir(parents=True)
    classes = set()  # each is described once
    for name in MODULES:
        text = "\n".join([f"{name}\n{'=' * len(name)}\n", *_members(name, classes)])
        (REFERENCE / f"{name}.rst").write_text(text, "utf-8")


def add_contents(app, page, source):
    if page != root_doc:
        return
    linked = re.findall(r"\]\((docs/[\w-]+|CONTRIBUTING)\.md\)", source[0].partition("## Pages")[2])
    parts = {
        "Guides": [f"docs/guides/{name}" for name in GUIDES],
        "Manual": dict.fromkeys(linked),
        "Reference": [f"build/reference/{name}" for name in MODULES],
    }
    for caption, pages in parts.items():
        source[0] += "\n".join(
            ["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"]
        )


def as_plain_text(app, what, name, value, options, lines):
    """A docstring's only markup is code in backticks, `Args:` and examples."""
    for at, line in enumerate(lines):
        if line.lstrip().startswith(">>>"):
            break
        parts = re.split(r"(``.+?``|`.+?`)", line)
        parts[::2] = [re.sub(r"[*|]|_\b", r"\\\g<0>", text) for text in parts[::2]]
        lines[at] = "".join(part + "\\ " * (n % 2) for n, part in enumerate(parts))


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_contents)
    app.connect("autodoc-process-docstring", as_plain_text, priority=400)
    app.connect("build-finished", add_index)

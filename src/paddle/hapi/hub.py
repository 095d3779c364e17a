"""The functions of `paddle.hub`. A repository's code is run, so it must be trusted."""

from __future__ import annotations

import builtins
import importlib.util
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from types import ModuleType
from typing import Any

import paddle
from oarlock.core.places import as_place
from oarlock.core.state import scoped
from paddle.utils import download

HUB_DIR = os.path.expanduser(os.path.join("~", ".cache", "paddle", "hub"))
# Each host's address of an archive, and its default branch.
_HOSTS = {
    "github": ("https://github.com/{}/{}/archive/{}.zip", "main"),
    "gitee": ("https://gitee.com/{}/{}/repository/archive/{}.zip", "master"),
}


def get_dir() -> str:
    """The folder whose "checkpoints" keeps weights: "hub" in `PADDLE_HOME`, or in the cache."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.join("~", ".cache")
    home = os.environ.get("PADDLE_HOME") or os.path.join(cache, "paddle")
    return os.path.join(os.path.expanduser(home), "hub")


def _checkout(repo: str, source: str, force_reload: bool) -> str:
    address, default = _HOSTS[source]
    if not (found := re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::([\w./+-]+))?", repo)):
        raise ValueError(
            f"hub: expected 'owner/name' or 'owner/name:branch', got {repo!r}. For a folder, pass "
            "source='local'."
        )
    parts = found.groups(default)
    folder = os.path.join(HUB_DIR, "_".join(parts).replace("/", "_"))
    if force_reload or not os.path.isdir(folder):
        os.makedirs(HUB_DIR, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HUB_DIR) as scratch:
            archive = download._fetch(address.format(*parts), os.path.join(scratch, "repo.zip"))
            fresh = download._decompress(archive)
            shutil.rmtree(folder, ignore_errors=True)
            os.replace(fresh if os.path.isdir(fresh) else os.path.dirname(fresh), folder)
    return folder


def _hubconf(repo_dir: Any, source: str, force_reload: bool) -> ModuleType:
    if source not in (*_HOSTS, "local"):
        raise ValueError(f"hub: source must be 'github', 'gitee' or 'local', got {source!r}.")
    folder = os.fspath(repo_dir) if source == "local" else _checkout(repo_dir, source, force_reload)
    if not os.path.isfile(path := os.path.join(folder, "hubconf.py")):
        raise RuntimeError(f"hub: {folder} has no hubconf.py.")
    spec: Any = importlib.util.spec_from_file_location("hubconf", path)
    module = sys.modules["hubconf"] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, folder)
    try:
        spec.loader.exec_module(module)
        needed = getattr(module, "dependencies", None) or ()
        missing = [name for name in needed if not _installed(name)]
    finally:
        sys.path.remove(folder)
    if missing:
        raise RuntimeError(f"hub: Missing dependencies: {', '.join(missing)}. Install them.")
    return module


def _installed(name: str) -> bool:
    try:
        return name in sys.modules or importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:  # its package is missing
        return False


def _entry(module: ModuleType, name: str) -> Callable[..., Any]:
    if not isinstance(name, str):
        raise ValueError(f"hub: model must be the name of a function, got {name!r}.")
    if not callable(entry := getattr(module, name, None)):
        raise RuntimeError(f"hub: Cannot find callable {name} in hubconf. It has {_names(module)}.")
    return entry


def _names(module: ModuleType) -> builtins.list[str]:
    return [n for n in dir(module) if not n.startswith("_") and callable(getattr(module, n))]


def list(repo_dir: Any, source: str = "github", force_reload: bool = False) -> builtins.list[str]:
    """Return the names of the models of a repository.

    `repo_dir` is "owner/name[:branch]" for the `source` "github" or "gitee", and a folder for
    "local". A download is kept, and used again unless `force_reload` is set.
    """
    return _names(_hubconf(repo_dir, source, force_reload))


def help(
    repo_dir: Any, model: str, source: str = "github", force_reload: bool = False
) -> str | None:
    """Return the docstring of a model that `list` names."""
    return _entry(_hubconf(repo_dir, source, force_reload), model).__doc__


def load(
    repo_dir: Any, model: str, source: str = "github", force_reload: bool = False, **kwargs: Any
) -> Any:
    """Build a model that `list` names, with these keyword arguments."""
    return _entry(_hubconf(repo_dir, source, force_reload), model)(**kwargs)


def _check_hash(url: str, path: str) -> None:
    named = re.search(r"-([0-9a-f]{8,64})\.", os.path.basename(download._map_path(url, "")))
    if named is None:
        raise ValueError(f"hub: check_hash needs a name such as weights-<sha256>.ext, got {url}.")
    if not (found := download._digest(path, "sha256")).startswith(named[1]):
        os.remove(path)
        raise RuntimeError(f"hub: {url} has the SHA-256 checksum {found}, so it was discarded.")


def load_state_dict_from_url(
    url: str,
    model_dir: Any = None,
    check_hash: bool = False,
    file_name: str | None = None,
    map_location: Any = None,
) -> Any:
    """Download a checkpoint into `model_dir`, unless it is there, and load it.

    It may be the only file of a zip archive. With `check_hash`, the address must end in
    "-<start of its SHA-256>.ext". `map_location` is a device, or "numpy" for arrays.
    """
    folder = os.path.join(get_dir(), "checkpoints") if model_dir is None else model_dir
    path = os.path.join(folder, file_name) if file_name else download._map_path(url, folder)
    download._fetch(url, path)
    if check_hash:
        _check_hash(url, path)
    if zipfile.is_zipfile(path) and not os.path.isfile(path := download._decompress(path)):
        raise RuntimeError(f"hub: the archive at {url} must hold only one file. See {path}.")
    if map_location in (None, "numpy", "np"):
        return paddle.load(path, return_numpy=map_location is not None)
    with scoped(place=as_place(map_location)):
        return paddle.load(path)

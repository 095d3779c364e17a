"""PaddlePaddle's Python interface, on the Oarlock engine.

This is an independent implementation, not affiliated with PaddlePaddle or Baidu. Importing it loads
almost nothing: names and subpackages arrive when they are first used.
"""

import importlib as _importlib
import importlib.util as _finder
import os as _os
from typing import Any as _Any

__version__ = "3.3.1"  # the level of Paddle's interface; `oarlock.__version__` is this project's
__git_commit__ = "0" * 40  # programs log which commit of Paddle's was built, and none was


def _refuse_mixed_install() -> None:
    """pip lets PaddlePaddle and Oarlock overwrite each other's files in this folder."""
    folder = _os.path.dirname(__path__[0])
    for entry in _os.listdir(folder) if _os.path.isdir(folder) else ():  # or it is an archive
        project = entry.lower().partition("-")[0]
        if entry.endswith(".dist-info") and (
            project == "paddle" or project.startswith("paddlepaddle")
        ):
            raise ImportError(
                f"{project} and oarlock are both installed here, and both provide `paddle`. Run "
                f"`pip uninstall {project} oarlock`, then install the one that you want again."
            )


_refuse_mixed_install()
_importlib.import_module("paddle._imports").share_one_lock()

# Names whose modules are too heavy to load with the tensor functions.
_DEFERRED = {
    **dict.fromkeys(
        ["save", "load", "async_save", "clear_async_save_task_queue"], "paddle.framework.io"
    ),
    **dict.fromkeys(
        [
            "autocast",
            "is_autocast_enabled",
            "get_autocast_dtype",
            "get_autocast_cpu_dtype",
            "get_autocast_gpu_dtype",
        ],
        "paddle.amp",
    ),
    **dict.fromkeys(["Model", "flops", "summary"], "paddle.hapi"),
    **dict.fromkeys(["enable_compat", "disable_compat", "use_compat_guard"], "paddle.compat.proxy"),
    "adaptive_avg_pool1d": "paddle.nn.functional",
    "DataParallel": "paddle.distributed.parallel",
    "LazyGuard": "paddle.nn.parameter",
    "ParamAttr": "paddle.nn.parameter",
    "create_parameter": "paddle.nn.parameter",
    **dict.fromkeys(["conv1d", "conv2d", "conv3d"], "oarlock.ops.nn.convolution"),
    **dict.fromkeys(["group_norm", "layer_norm"], "oarlock.ops.nn.normalization"),
}


def _load_names() -> None:
    api = _importlib.import_module("paddle._api")
    for name in api.exported():
        globals().setdefault(name, getattr(api, name))  # a program may have replaced one
    globals()["__all__"] = [*api.exported(), *_DEFERRED]


def __getattr__(name: str) -> _Any:
    if name == "paddle":  # as in `from paddle import paddle`
        return _importlib.import_module(name)
    if name.isidentifier() and _finder.find_spec(f"paddle.{name}"):
        return _importlib.import_module(f"paddle.{name}")
    if name in _DEFERRED:
        globals()[name] = getattr(_importlib.import_module(_DEFERRED[name]), name)
    elif "__all__" not in globals() and (name == "__all__" or not name.startswith("__")):
        _load_names()
    if name not in globals():
        raise AttributeError(f"module 'paddle' has no attribute {name!r}", name=name)
    return globals()[name]


def __dir__() -> list[str]:
    import pkgutil

    _load_names()
    modules = [module.name for module in pkgutil.iter_modules(__path__)]
    return sorted({*globals(), *_DEFERRED, *modules})


_importlib.import_module("paddle._paths").complete(__name__)

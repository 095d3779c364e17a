"""Where a predictor's model is, and how to run it."""

from __future__ import annotations

import enum
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.places import CPU, Place, as_place
from oarlock.formats import models
from oarlock.formats.models import Path
from oarlock.formats.sources import InMemory, Source, source_of

PlaceType = enum.Enum("PlaceType", {"UNK": -1, "CPU": 0, "GPU": 1, "XPU": 2, "CUSTOM": 4})
PrecisionType = enum.Enum("PrecisionType", {"Float32": 0, "Int8": 1, "Half": 2, "Bfloat16": 3})


class Config:
    """``Config(program_file, weights_file)``, ``Config(folder, name)`` or ``Config(folder)``.

    A tar or zip archive that holds one model may stand for the folder.

    Switches for Paddle's passes, memory reuse, logging, oneDNN and other engines are hints, and
    change nothing.
    """

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: Path | Config = "", params_file: Path | None = None) -> None:
        self._folder = self._program = self._weights = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._threads: int | None = None
        self._hints: dict[str, Any] = {}
        if isinstance(model, Config):
            vars(self).update(vars(model), _hints=dict(model._hints))
        else:
            self.set_model(model, params_file)

    def set_model(self, model: Path, params_file: Path | None = None) -> None:
        self._folder, self._program, self._weights, self._buffers = "", "", "", None
        if params_file is None:
            self._folder = os.fspath(model)
        elif os.path.isdir(model):
            prefix = os.path.join(model, params_file)
            self._program = models.find_program(prefix)
            self._weights = prefix + models.WEIGHTS_SUFFIX
        else:
            self._program, self._weights = os.fspath(model), os.fspath(params_file)

    def set_prog_file(self, path: Path) -> None:
        self._program = os.fspath(path)

    def set_params_file(self, path: Path) -> None:
        self._weights = os.fspath(path)

    def set_model_buffer(
        self, program: bytes, program_size: int, params: bytes, params_size: int
    ) -> None:
        """Take the contents of the two files from memory."""
        self._buffers = bytes(program[:program_size]), bytes(params[:params_size])

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._program

    def params_file(self) -> str:
        return self._weights

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def _source(self) -> Source:
        if self._buffers is not None:
            return InMemory(models.load_bytes(*self._buffers))
        if self._program:
            return source_of(self._program, self._weights or None)
        if not self._folder:
            raise ValueError("this Config has no model. Pass its two files to set_model.")
        if models.is_archive(self._folder):
            return source_of(self._folder, None)
        if not os.path.isdir(self._folder):
            raise ValueError(
                f"{self._folder} is not a folder or an archive. Pass the program's file and the "
                "weights' file."
            )
        if os.path.exists(os.path.join(self._folder, models.OLD_PROGRAM)):
            return InMemory(models.load_named(self._folder))
        names = [name for name in os.listdir(self._folder) if name.endswith(models.WEIGHTS_SUFFIX)]
        if len(names) != 1:
            raise ValueError(
                f"the folder {self._folder} holds {len(names)} saved models. "
                "Pass the program's file and the weights' file."
            )
        weights = os.path.join(self._folder, names[0])
        return source_of(models.find_program(weights.removesuffix(models.WEIGHTS_SUFFIX)), weights)

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        """Use at most this many threads. The default, and the ceiling, is every usable core."""
        self._threads = max(operator.index(threads), 1)

    def cpu_math_library_num_threads(self) -> int:
        from oarlock.cpu.resources import default_threads

        return self._threads or default_threads()

    _place: Place = CPU

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int = 100,
        device_id: int = 0,
        precision_mode: Any = PrecisionType.Float32,
    ) -> None:
        """Run on the GPU. The pool's first size is a hint: it grows as needed."""
        if precision_mode is not PrecisionType.Float32:
            raise NotImplementedError(
                f"enable_use_gpu: {precision_mode} is not supported. Save the model in that dtype."
            )
        self._place = as_place(operator.index(device_id))

    def disable_gpu(self) -> None:
        self._place = CPU

    def use_gpu(self) -> bool:
        return self._place.is_gpu_place()

    def gpu_device_id(self) -> int:
        return self._place.index

    def use_xpu(self) -> bool:
        return False

    tensorrt_engine_enabled = tensorrt_dynamic_shape_enabled = tensorrt_dla_enabled = use_xpu
    onnxruntime_enabled = openvino_engine_enabled = tuned_tensorrt_dynamic_shape = use_xpu
    mkldnn_int8_enabled = onednn_int8_enabled = shape_range_info_collected = use_xpu

    def summary(self) -> str:
        rows = {
            "model_file": self._program or self._folder,
            "params_file": self._weights,
            "model_from_memory": self.model_from_memory(),
            "cpu_math_thread": self.cpu_math_library_num_threads(),
        }
        return "\n".join(f"{name}: {value}" for name, value in (rows | self._hints).items())

    # Hints.

    def enable_memory_optim(self, x: bool = True) -> None:
        self._hints["memory_optim"] = x

    def switch_ir_optim(self, x: bool = True) -> None:
        self._hints["ir_optim"] = x

    def ir_optim(self) -> bool:
        return self._hints.get("ir_optim", True)

    def switch_use_feed_fetch_ops(self, x: bool = True) -> None:
        self._hints["use_feed_fetch_ops"] = x

    def use_feed_fetch_ops_enabled(self) -> bool:
        return self._hints.get("use_feed_fetch_ops", False)

    def switch_specify_input_names(self, x: bool = True) -> None:
        self._hints["specify_input_name"] = x

    def specify_input_name(self) -> bool:
        return self._hints.get("specify_input_name", False)

    def disable_glog_info(self) -> None:
        self._hints["glog_info"] = False

    def glog_info_disabled(self) -> bool:
        return not self._hints.get("glog_info", True)

    def enable_onednn(self) -> None:
        self._hints["onednn"] = True

    def disable_onednn(self) -> None:
        self._hints["onednn"] = False

    def onednn_enabled(self) -> bool:
        return self._hints.get("onednn", False)

    def set_onednn_cache_capacity(self, capacity: int = 0) -> None:
        self._hints["onednn_cache_capacity"] = capacity

    def set_onednn_op(self, op_types: Sequence[str]) -> None:
        self._hints["onednn_op"] = sorted(op_types)

    enable_mkldnn, disable_mkldnn, mkldnn_enabled = enable_onednn, disable_onednn, onednn_enabled
    set_mkldnn_cache_capacity, set_mkldnn_op = set_onednn_cache_capacity, set_onednn_op

    def enable_new_ir(self, x: bool = True) -> None:
        self._hints["new_ir"] = x

    def new_ir_enabled(self) -> bool:
        return self._hints.get("new_ir", True)

    def enable_new_executor(self, x: bool = True) -> None:
        self._hints["new_executor"] = x

    def set_optimization_level(self, opt_level: int = 2) -> None:
        self._hints["optimization_level"] = opt_level

    def set_optim_cache_dir(self, folder: Path) -> None:
        self._hints["optim_cache_dir"] = folder

    def delete_pass(self, name: str) -> None:
        self._hints["deleted_passes"] = [*self._hints.get("deleted_passes", ()), name]

    def pass_builder(self) -> PassBuilder:
        return self._hints.setdefault("passes", PassBuilder())


class PassBuilder:
    """A list of the names of Paddle's passes. It is a hint, and starts empty."""

    def __init__(self, passes: Sequence[str] = ()) -> None:
        self.set_passes(passes)

    def set_passes(self, passes: Sequence[str]) -> None:
        self._names = list(passes)

    def all_passes(self) -> list[str]:
        return list(self._names)

    def append_pass(self, name: str) -> None:
        self._names.append(name)

    def insert_pass(self, index: int, name: str) -> None:
        self._names.insert(index, name)

    def delete_pass(self, name: str) -> None:
        self._names = [other for other in self._names if other != name]

    def __repr__(self) -> str:
        return repr(self._names)


# These choose another engine or tune one, or allow less precision. A Paddle that was built without
# that engine takes them and runs the model as usual, and so do we.
_ENGINE_HINTS = """disable_mkldnn_fc_passes disable_onednn_fc_passes disable_onnxruntime enable_cinn
    enable_custom_passes enable_mkldnn_bfloat16 enable_mkldnn_int8 enable_onednn_bfloat16
    enable_onednn_int8 enable_onnxruntime enable_openvino_engine enable_ort_optimization
    enable_profile enable_save_optim_model enable_tensorrt_engine enable_tensorrt_memory_optim
    enable_tuned_tensorrt_dynamic_shape exp_disable_mixed_precision_ops exp_disable_tensorrt_ops
    exp_enable_mixed_precision_ops exp_enable_use_cutlass set_bfloat16_op
    set_tensorrt_optimization_level set_trt_dynamic_shape_info switch_ir_debug
    use_optimized_model"""


def _hint(name: str) -> Callable[..., None]:
    def note(self: Config, *args: Any, **kwargs: Any) -> None:
        """A hint: `summary` shows it, and the model runs as it would without."""
        self._hints[name] = [*args, *kwargs.values()]

    note.__name__ = name
    return note


for _name in _ENGINE_HINTS.split():
    setattr(Config, _name, _hint(_name))

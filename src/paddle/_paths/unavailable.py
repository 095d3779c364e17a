"""Names that libraries import, and never call on the machines that Oarlock runs on.

Each can be imported, subclassed and given to `isinstance`, and raises its reason when it is called.
Nothing that a job on a processor really calls belongs here. `make stubs` lists them in the manual.
"""

_PLACES = ("", "base", "base.core", "base.libpaddle", "framework")

# For each reason, the paths below `paddle` and their names. "" is `paddle` itself.
UNAVAILABLE: dict[str, dict[str, str]] = {
    "Oarlock runs on processors and NVIDIA GPUs only, and has no XPU, IPU or custom device": {
        **dict.fromkeys(_PLACES, "CustomPlace IPUPlace XPUPinnedPlace XPUPlace"),
        "base.framework": "ipu_shard_guard set_ipu_shard xpu_places",
        "device": "IPUPlace XPUPlace",
        "device.xpu": "device_count empty_cache max_memory_allocated set_debug_level synchronize",
        "inference": "XpuConfig",
        "static": "IpuCompiledProgram IpuStrategy ipu_shard_guard set_ipu_shard xpu_places",
        "incubate.nn.functional": "block_multihead_attention_xpu",
        "incubate.tensor.manipulation": "create_xpu_async_load",
    },
    "Oarlock reaches a GPU through CuPy alone, without pinned tensors, CUDA graphs, CUDA IPC or "
    "TensorRT": {
        **dict.fromkeys(_PLACES, "CUDAPinnedPlace"),
        "cuda": "cudart check_error get_stream_from_external ipc_collect",
        "device": "get_stream_from_external ipc_collect",
        "device.cuda.graphs": "CUDAGraph",
        "inference": "convert_to_mixed_precision get_trt_compile_version get_trt_runtime_version",
        "optimizer.fusion_utils": "FusionStorage FusionStorageHelper _share_tensor_ipc_meta",
        "tensorrt.export": "Input PrecisionMode TensorRTConfig convert",
    },
    "Oarlock has no kernels for float8 that is quantised by blocks. Use bfloat16, or `nn.quant`": {
        "incubate.nn.functional": "fp8_gemm_blockwise fp8_quant_blockwise fused_act_dequant "
        "fused_stack_transpose_quant fused_transpose_split_quant "
        "fused_transpose_wlch_split_quant fused_weighted_swiglu_act_quant "
        "moe_gate_dispatch_and_quant",
        "incubate.nn.functional.fp8": "fp8_gemm_blockwise fp8_quant_blockwise fused_act_dequant "
        "fused_stack_transpose_quant fused_transpose_split_quant "
        "fused_transpose_wlch_split_quant fused_weighted_swiglu_act_quant",
    },
    "Oarlock has no GPU kernels that are fused with communication. Use `moe_gate_dispatch`, `Lamb` "
    "and the layers of `fleet`": {
        "incubate": "DistributedFusedLamb",
        "incubate.nn.functional": "moe_gate_dispatch_partial_nosoftmaxtopk",
        "incubate.optimizer": "DistributedFusedLamb PipelineOptimizer",
    },
    "Oarlock compiles no C++ extensions. Write the op in Python, with `oarlock.elementwise` or a "
    "`PyLayer`": {
        "compat": "paddle_triton_fun",
        "sysconfig": "get_include get_lib",
        "utils.cpp_extension": (
            "BuildExtension CUDAExtension CppExtension get_build_directory load setup"
        ),
        "utils.cpp_extension.cpp_extension": "BuildExtension CUDAExtension CppExtension load setup",
        "utils.cpp_extension.extension_utils": (
            "_jit_compile find_cuda_home load_op_meta_info_and_register_op"
        ),
    },
    "Oarlock has no automatic parallelism. Use `DataParallel` or the layers of `fleet`": {
        "distributed.auto_parallel.local_layer": "LocalLayer",
    },
}

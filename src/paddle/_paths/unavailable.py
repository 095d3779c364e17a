"""Names that libraries import, and never call on the machines that Oarlock runs on.

Each can be imported, subclassed and given to `isinstance`, and raises its reason when it is called.
Nothing that a job on a processor really calls belongs here. `make stubs` lists them in the manual.
"""

_PLACES = ("", "base", "base.core", "base.libpaddle", "framework")
_WRAPPERS = "distributed.fleet.meta_optimizers.dygraph_optimizer"
_SHARDING = "distributed.fleet.meta_parallel.sharding"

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
        "distributed": "create_nccl_config restart_process_group shutdown_process_group",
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
    "Oarlock has no GPU kernels that are fused with communication. Use `Lamb` "
    "and the layers of `fleet`": {
        "base.core": "EagerReducer eager_assign_group_by_size",
        "distributed.fleet.layers.mpu.mp_layers": "InnerOverlapLinear",
        "distributed.fleet.utils.sequence_parallel_utils": "SPInnerOverlapLinear",
        "incubate": "DistributedFusedLamb",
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
        "distributed": "ColWiseParallel ContextParallel ConvParallel DistAttr DistModel LocalLayer "
        "PrepareContextParallel PrepareLayerInput PrepareLayerOutput RowWiseParallel "
        "SequenceParallelBegin SequenceParallelDisable SequenceParallelEnable SequenceParallelEnd "
        "ShardingStage1 ShardingStage2 ShardingStage3 SplitPoint Strategy dtensor_from_fn "
        "enable_auto_dp local_map parallelize reshard shard_dataloader shard_layer shard_op "
        "shard_optimizer shard_scaler shard_tensor to_distributed to_static unshard_dtensor",
        "distributed.auto_parallel._utils": "_patch_grads_for_step",
        "distributed.auto_parallel.api": "dtensor_from_local dtensor_to_local "
        "moe_global_mesh_tensor moe_sub_mesh_tensors reshard shard_tensor split_mesh",
        "distributed.auto_parallel.interface": "recompute",
        "distributed.auto_parallel.intermediate.parallelize": "parallelize parallelize_model "
        "parallelize_optimizer",
        "distributed.auto_parallel.local_layer": "LocalLayer",
        "distributed.auto_parallel.moe_utils": "_cal_local_shape",
        "distributed.auto_parallel.ring_attention": "shard_seq_load_balance",
        "distributed.fleet.auto": "Engine Strategy recompute shard_op shard_tensor",
        "profiler.utils": "switch_job_schedule_profiler",
        "distributed.flex_checkpoint.dcp.load_state_dict": "_load_state_dict "
        "get_rank_to_read_files",
    },
    "Oarlock shards with classes of its own. Use `sharding_degree` or `group_sharded_parallel`": {
        _WRAPPERS: "DygraphShardingOptimizer",
        f"{_WRAPPERS}.dygraph_sharding_optimizer": "DygraphShardingOptimizer "
        "DygraphShardingOptimizerV2",
        f"{_SHARDING}.group_sharded_optimizer_stage2": "GroupShardedOptimizerStage2",
        f"{_SHARDING}.group_sharded_stage2": "GroupShardedStage2",
        f"{_SHARDING}.group_sharded_stage3": "GroupShardedStage3",
        "distributed.fsdp.fully_shard": "fully_shard",
    },
    "Oarlock's pipelines have only the 1F1B schedule, and it has no groups of experts or segments. "
    "Use `dp_degree`, `mp_degree`, `pp_degree` or `sharding_degree`": {
        "distributed.fleet.base.topology": "EPHybridCommunicateGroup",
        "distributed.fleet.meta_parallel": "DualPipeVParallel "
        "PipelineParallelWithInterleave PipelineParallelWithInterleaveFthenB ScheduleChunk "
        "ScheduleNode SegmentParallel",
        "distributed.fleet.meta_parallel.parallel_layers.pp_layers": "PipelineLayerChunk",
        "distributed.fleet.meta_parallel.pipeline_parallel": "PipelineParallelWithInterleave",
        "distributed.fleet.meta_parallel.zero_bubble_utils": "EventStore SplitBWLinear",
    },
    "Oarlock does not run PaddleFleet, whose models need its CUDA kernels": {
        "distributed.fleet.meta_parallel": "LayerSpec NoPipelineParallel build_spec_layer",
    },
    "Oarlock's jobs are collective ones on MPI, without parameter servers, RPC, Gloo or HDFS": {
        "distributed": "BoxPSDataset CountFilterEntry InMemoryDataset ProbabilityEntry "
        "QueueDataset ShowClickEntry gloo_barrier gloo_init_parallel_env gloo_release",
        "distributed.fleet": "MultiSlotDataGenerator MultiSlotStringDataGenerator Role "
        "UserDefinedRoleMaker init_server init_worker run_server stop_worker",
        "distributed.fleet.utils": "DistributedInfer HDFSClient",
        "distributed.fleet.utils.fs": "HDFSClient",
        "distributed.rpc": "get_all_worker_infos get_current_worker_info get_worker_info init_rpc "
        "rpc_async rpc_sync shutdown",
    },
}

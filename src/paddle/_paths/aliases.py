"""Second paths of things that exist: Paddle's inner modules, which libraries import from."""

# For each path below `paddle`, where its names are and which they are. "" is `paddle` itself.
ALIASES: dict[str, dict[str, str]] = {
    "": {
        "base.data_feeder": "check_shape",
        "device": "Event Stream device_guard get_cudnn_version get_device_module",
    },
    "amp.auto_cast": {
        "": "autocast get_autocast_dtype is_autocast_enabled",
        "amp": "amp_decorate amp_guard auto_cast decorate",
        "amp._casting": "_in_amp_guard _in_pure_fp16_guard amp_global_state amp_state",
    },
    "autograd.autograd": {"autograd": "hessian jacobian"},
    "autograd.saved_tensors_hooks": {"autograd": "saved_tensors_hooks"},
    "base": {
        "base.core": "DenseTensor _Scope",
        "base.data_feeder": "DataFeeder",
        "device": "is_compiled_with_cinn is_compiled_with_xpu",
        "nn.initializer": "set_global_initializer",
        "static": "WeightNormParamAttr append_backward cuda_places device_guard",
        "utils": "require_version",
    },
    "base.compiler": {"static": "CompiledProgram"},
    "base.core": {
        "": "Size broadcast_shape disable_signal_handler finfo iinfo",
        "device": (
            "get_all_custom_device_type get_all_device_type get_available_custom_device "
            "get_available_device is_compiled_with_cinn is_compiled_with_custom_device "
            "is_compiled_with_distribute is_compiled_with_ipu"
        ),
        "inference": "PredictorPool create_predictor get_version",
        "static": "CompiledProgram Executor",
    },
    "base.dygraph": {"base.tracer": "Tracer"},
    "base.dygraph.base": {"": "enable_grad is_grad_enabled set_grad_enabled"},
    "base.dygraph.tracer": {"base.tracer": "Tracer"},
    "base.framework": {
        "": "disable_signal_handler",
        "base.core": "DataType",
        "device": (
            "is_compiled_with_cinn is_compiled_with_cuda is_compiled_with_distribute "
            "is_compiled_with_rocm is_compiled_with_xpu"
        ),
        "nn.parameter": "Parameter",
        "static": "cpu_places cuda_places device_guard name_scope",
        "utils": "require_version",
    },
    "base.initializer": {"nn.initializer": "set_global_initializer"},
    "base.libpaddle": {
        "base.core": (
            "AmpLevel CPUPlace CUDAPlace DataType DenseTensor EOFException EnforceNotMet "
            "Generator GeneratorState Place Scope Size VarDesc eager"
        )
    },
    "base.libpaddle.pir": {"pir": "Block Operation Program Value"},
    "base.param_attr": {"static": "WeightNormParamAttr"},
    "base.unique_name": {"utils.unique_name": "UniqueNameGenerator generate guard switch"},
    "common_ops_import": {
        "base": "core",
        "base.core": "VarDesc",
        "base.data_feeder": "check_dtype check_type check_variable_and_dtype convert_dtype",
        "base.framework": (
            "Variable _create_tensor _dygraph_tracer convert_np_dtype_to_dtype_ "
            "default_main_program device_guard dygraph_only in_dygraph_mode"
        ),
        "framework": "LayerHelper ParamAttr in_dynamic_mode",
    },
    "cuda": {
        "": (
            "BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor "
            "IntTensor LongTensor ShortTensor amp"
        ),
        "device": (
            "current_device device get_rng_state is_bf16_supported is_current_stream_capturing "
            "manual_seed manual_seed_all max_memory_reserved reset_max_memory_allocated "
            "reset_max_memory_reserved set_rng_state"
        ),
    },
    "device": {
        "": (
            "BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor "
            "IntTensor LongTensor ShortTensor amp"
        )
    },
    "device.cpu": {"device": "get_rng_state manual_seed set_rng_state"},
    "device.cuda": {"device": "get_rng_state manual_seed set_rng_state"},
    "distributed": {
        "distributed.parallel": "DataParallel",
        "distributed.sharding": "group_sharded_parallel save_group_sharded_model",
    },
    "distributed.auto_parallel": {"distributed.auto_parallel.process_mesh": "create_mesh"},
    "distributed.collective": {"distributed": "is_available"},
    "distributed.communication.all_gather": {"distributed": "all_gather all_gather_object"},
    "distributed.communication.all_reduce": {"distributed": "all_reduce"},
    "distributed.communication.all_to_all": {"distributed": "alltoall alltoall_single"},
    "distributed.communication.broadcast": {"distributed": "broadcast broadcast_object_list"},
    "distributed.communication.gather": {"distributed": "gather"},
    "distributed.communication.group": {"distributed": "barrier wait"},
    "distributed.communication.recv": {"distributed": "irecv recv recv_object_list"},
    "distributed.communication.reduce": {
        "distributed": "ReduceOp reduce",
        "distributed.communication._calls": "_get_reduce_op",
    },
    "distributed.communication.reduce_scatter": {"distributed": "reduce_scatter"},
    "distributed.communication.scatter": {"distributed": "scatter scatter_object_list"},
    "distributed.communication.send": {"distributed": "isend send send_object_list"},
    "distributed.communication.stream.all_gather": {
        "distributed.communication.stream": "all_gather"
    },
    "distributed.communication.stream.all_reduce": {
        "distributed.communication.stream": "all_reduce"
    },
    "distributed.communication.stream.all_to_all": {
        "distributed.communication.stream": "alltoall alltoall_single"
    },
    "distributed.communication.stream.broadcast": {"distributed.communication.stream": "broadcast"},
    "distributed.communication.stream.gather": {"distributed.communication.stream": "gather"},
    "distributed.communication.stream.recv": {"distributed.communication.stream": "recv"},
    "distributed.communication.stream.reduce": {"distributed.communication.stream": "reduce"},
    "distributed.communication.stream.reduce_scatter": {
        "distributed.communication.stream": "reduce_scatter"
    },
    "distributed.communication.stream.scatter": {"distributed.communication.stream": "scatter"},
    "distributed.communication.stream.send": {"distributed.communication.stream": "send"},
    "distributed.fleet.base.role_maker": {"distributed.fleet": "PaddleCloudRoleMaker"},
    "distributed.fleet.auto": {
        "distributed.auto_parallel.process_mesh": "ProcessMesh create_mesh get_mesh set_mesh"
    },
    "distributed.fleet.meta_optimizers.dygraph_optimizer.hybrid_parallel_optimizer": {
        "distributed.fleet.meta_optimizers": "HybridParallelOptimizer"
    },
    "distributed.fleet.meta_parallel.parallel_layers.mp_layers": {
        "distributed.fleet.layers.mpu": "ColumnParallelLinear ParallelCrossEntropy "
        "RowParallelLinear VocabParallelEmbedding"
    },
    "distributed.fleet.meta_parallel.parallel_layers.random": {
        "distributed.fleet.layers.mpu.random": "MODEL_PARALLEL_RNG RNGStatesTracker "
        "get_rng_state_tracker model_parallel_random_seed"
    },
    "distributed.fleet.meta_parallel.sharding.group_sharded_utils": {
        "distributed.sharding": "GroupShardedScaler"
    },
    "distributed.fleet.model": {
        "distributed.fleet": "distributed_model",
        "distributed.fleet.meta_parallel": "PipelineLayer PipelineParallel TensorParallel",
    },
    "distributed.flex_checkpoint.dcp.save_state_dict": {
        "distributed.flex_checkpoint.dcp.utils": "dedup_key_in_dict"
    },
    "distributed.parallel": {"distributed": "get_rank get_world_size"},
    "distributed.sharding.group_sharded": {
        "distributed.sharding": "group_sharded_parallel save_group_sharded_model"
    },
    "distributed.spawn": {"distributed": "spawn"},
    "framework": {
        "": "disable_signal_handler",
        "base.dygraph": "base",
        "base.framework": (
            "Block Parameter _create_tensor _current_expected_place _current_expected_place_ "
            "_dygraph_tracer _get_paddle_place _no_check_dy2st_diff _set_expected_place "
            "dygraph_not_support dygraph_only in_pir_executor_mode"
        ),
        "framework.io": "async_save clear_async_save_task_queue load save",
        "static.program": "is_parameter",
    },
    "framework.dtype": {"": "finfo iinfo"},
    "framework.framework": {"": "get_default_dtype set_default_dtype"},
    "framework.io": {"base.framework": "EagerParamBase Variable _current_expected_place"},
    "framework.random": {
        "base.framework": "_manual_program_seed",
        "": "Generator get_cuda_rng_state get_rng_state seed set_cuda_rng_state set_rng_state",
    },
    "audio.backends.init_backend": {
        "audio.backends": "get_current_backend list_available_backends set_backend"
    },
    "compat.nn.functional.sdpa": {"compat.nn.functional": "scaled_dot_product_attention"},
    "compat.nn.transformer": {"compat.nn": "MultiheadAttention"},
    "geometric.math": {"geometric": "segment_max segment_mean segment_min segment_sum"},
    "geometric.message_passing": {"geometric": "send_u_recv send_ue_recv send_uv"},
    "geometric.message_passing.send_recv": {"geometric": "send_u_recv send_ue_recv send_uv"},
    "geometric.reindex": {"geometric": "reindex_graph reindex_heter_graph"},
    "geometric.sampling": {"geometric": "sample_neighbors weighted_sample_neighbors"},
    "geometric.sampling.neighbors": {"geometric": "sample_neighbors weighted_sample_neighbors"},
    "hapi.callbacks": {"hapi.trackers": "VisualDL WandbCallback"},
    "hapi.dynamic_flops": {"": "flops"},
    "incubate.asp.supported_layer_list": {"incubate.asp": "add_supported_layer"},
    "incubate.framework.random": {
        "incubate.framework": "get_rng_state register_rng_state_as_index set_rng_state"
    },
    "incubate.jit.inference_decorator": {"incubate.jit": "inference is_inference_mode"},
    "incubate.layers.nn": {
        "incubate.layers": "correlation partial_concat partial_sum shuffle_batch"
    },
    "incubate.nn.functional.embedding_grad_add_to": {
        "incubate.nn.functional": "embedding_grad_add_to_"
    },
    "incubate.nn.functional.fp8": {"incubate.nn.functional": "fused_swiglu_weighted_bwd"},
    "incubate.nn.functional.fused_dot_product_attention": {
        "incubate.nn.functional": "cudnn_flash_attention fused_dot_product_attention"
    },
    "incubate.nn.functional.fused_matmul_bias": {
        "incubate.nn.functional": "fused_linear fused_linear_activation fused_matmul_bias"
    },
    "incubate.nn.layer.fused_transformer": {"incubate.nn": "FusedMultiTransformer"},
    "incubate.operators": {
        "incubate": "graph_khop_sampler graph_reindex graph_sample_neighbors graph_send_recv "
        "softmax_mask_fuse softmax_mask_fuse_upper_triangle"
    },
    "incubate.optimizer.functional.bfgs": {"incubate.optimizer.functional": "minimize_bfgs"},
    "incubate.optimizer.functional.lbfgs": {"incubate.optimizer.functional": "minimize_lbfgs"},
    "incubate.optimizer.lbfgs": {"optimizer": "LBFGS"},
    "incubate.tensor": {"geometric": "segment_max segment_mean segment_min segment_sum"},
    "incubate.tensor.math": {"geometric": "segment_max segment_mean segment_min segment_sum"},
    "nn.functional.moe_permute": {"nn.functional": "moe_permute"},
    "nn.functional.moe_unpermute": {"nn.functional": "moe_unpermute"},
    "nn.functional.sparse_attention": {"nn.functional": "sparse_attention"},
    "io.dataloader": {
        "io": (
            "BatchSampler ChainDataset ComposeDataset ConcatDataset Dataset "
            "DistributedBatchSampler IterableDataset RandomSampler Sampler SequenceSampler Subset"
            " SubsetRandomSampler TensorDataset WeightedRandomSampler random_split"
        )
    },
    "io.dataloader.batch_sampler": {
        "io": "BatchSampler DistributedBatchSampler",
        "io.sampler": "_InfiniteIterableSampler",
    },
    "io.dataloader.collate": {"io.dataloader": "default_collate_fn default_convert_fn"},
    "io.dataloader.dataloader_iter": {
        "io.dataloader": (
            "_DataLoaderIterBase _DataLoaderIterMultiProcess _DataLoaderIterSingleProcess "
            "_DatasetKind default_collate_fn default_convert_fn"
        )
    },
    "io.dataloader.dataset": {
        "io": (
            "ChainDataset ComposeDataset ConcatDataset Dataset IterableDataset Subset "
            "TensorDataset random_split"
        )
    },
    "io.dataloader.sampler": {
        "io": "RandomSampler Sampler SequenceSampler SubsetRandomSampler WeightedRandomSampler"
    },
    "io.dataloader.worker": {
        "io": "get_worker_info",
        "io._workers": "WorkerInfo",
        "io.dataloader": "_DatasetKind",
    },
    "io.reader": {"io": "DataLoader", "io.dataloader": "use_pinned_memory"},
    "jit.api": {
        "jit": "TranslatedLayer load save",
        "jit.translator": "ProgramTranslator unwrap_decorators",
    },
    "jit.dy2static.logging_utils": {"jit": "set_code_level set_verbosity"},
    "jit.dy2static.program_translator": {
        "jit": "enable_to_static",
        "jit.api": "StaticFunction",
        "jit.concrete": "ConcreteProgram",
        "jit.translator": "ProgramTranslator unwrap_decorators",
    },
    "jit.dy2static.utils": {"jit.translator": "func_to_source_code"},
    "metric.metrics": {"metric": "Accuracy Auc Metric Precision Recall accuracy"},
    "nn.functional.common": {"nn.functional": "class_center_sample"},
    "nn.functional.sdpa": {"nn.functional": "scaled_dot_product_attention"},
    "nn.initializer.assign": {"nn.initializer": "Assign"},
    "nn.initializer.bilinear": {"nn.initializer": "Bilinear"},
    "nn.initializer.constant": {"nn.initializer": "Constant"},
    "nn.initializer.dirac": {"nn.initializer": "Dirac"},
    "nn.initializer.initializer": {"nn.initializer": "calculate_gain"},
    "nn.initializer.kaiming": {"nn.initializer": "KaimingNormal KaimingUniform"},
    "nn.initializer.normal": {"nn.initializer": "Normal TruncatedNormal"},
    "nn.initializer.orthogonal": {"nn.initializer": "Orthogonal"},
    "nn.initializer.uniform": {"nn.initializer": "Uniform"},
    "nn.initializer.xavier": {"nn.initializer": "XavierNormal XavierUniform"},
    "nn.layer": {
        "nn": (
            "AdaptiveAvgPool1D AdaptiveAvgPool2D AdaptiveAvgPool3D AdaptiveLogSoftmaxWithLoss "
            "AdaptiveMaxPool1D AdaptiveMaxPool2D AdaptiveMaxPool3D AlphaDropout AvgPool1D "
            "AvgPool2D AvgPool3D BCELoss BCEWithLogitsLoss BatchNorm1D BatchNorm2D BatchNorm3D "
            "Bilinear CELU CTCLoss ChannelShuffle ConstantPad1D ConstantPad2D ConstantPad3D "
            "Conv1D Conv1DTranspose Conv2D Conv2DTranspose Conv3D Conv3DTranspose "
            "CosineSimilarity CrossEntropyLoss Dropout Dropout2D Dropout3D Embedding "
            "FeatureAlphaDropout Flatten Fold FractionalMaxPool2D FractionalMaxPool3D "
            "GaussianNLLLoss GroupNorm HingeEmbeddingLoss Identity KLDivLoss L1Loss LPPool1D "
            "LPPool2D Layer LayerDict LayerNorm LeakyReLU Linear LocalResponseNorm LogSoftmax "
            "MSELoss MarginRankingLoss MaxPool1D MaxPool2D MaxPool3D MaxUnPool1D MaxUnPool2D "
            "MaxUnPool3D MultiLabelMarginLoss MultiLabelSoftMarginLoss MultiMarginLoss NLLLoss "
            "PReLU Pad1D Pad2D Pad3D PairwiseDistance PixelShuffle PixelUnshuffle PoissonNLLLoss "
            "RNNTLoss RReLU ReLU ReLU6 ReflectionPad1D ReflectionPad2D ReflectionPad3D "
            "ReplicationPad1D ReplicationPad2D ReplicationPad3D Sigmoid SmoothL1Loss "
            "SoftMarginLoss Softmax Softmax2D SpectralNorm SyncBatchNorm TripletMarginLoss "
            "TripletMarginWithDistanceLoss Unflatten Upsample UpsamplingBilinear2D "
            "UpsamplingNearest2D ZeroPad2D"
        )
    },
    "nn.layer.common": {
        "nn": "CosineSimilarity Fold Unfold Upsample UpsamplingBilinear2D UpsamplingNearest2D"
    },
    "nn.utils.clip_grad_norm_": {"nn.utils": "clip_grad_norm_"},
    "nn.utils.clip_grad_value_": {"nn.utils": "clip_grad_value_"},
    "nn.utils.spectral_norm_hook": {"nn.utils": "spectral_norm"},
    "nn.utils.weight_norm_hook": {"nn.utils": "remove_weight_norm weight_norm"},
    "onnx.export": {"onnx": "export"},
    "optimizer.adadelta": {"optimizer": "Adadelta"},
    "optimizer.adagrad": {"optimizer": "Adagrad"},
    "optimizer.adamax": {"optimizer": "Adamax"},
    "optimizer.adamw": {"optimizer": "AdamW"},
    "optimizer.asgd": {"optimizer": "ASGD"},
    "optimizer.lamb": {"optimizer": "Lamb"},
    "optimizer.momentum": {"optimizer": "Momentum"},
    "optimizer.nadam": {"optimizer": "NAdam"},
    "optimizer.radam": {"optimizer": "RAdam"},
    "optimizer.rmsprop": {"optimizer": "RMSProp"},
    "optimizer.rprop": {"optimizer": "Rprop"},
    "optimizer.sgd": {"optimizer": "SGD"},
    "pir.core": {
        "base.core": "DataType VarDesc",
        "base.framework": "convert_np_dtype_to_dtype_",
        "static": "Program default_main_program default_startup_program program_guard",
    },
    "profiler.profiler_statistic": {"profiler": "SortedKeys"},
    "profiler.utils": {"profiler": "RecordEvent"},
    "sparse.binary": {
        "sparse": "add divide is_same_shape mask_as masked_matmul matmul multiply mv subtract"
    },
    "sparse.creation": {"sparse": "sparse_coo_tensor sparse_csr_tensor"},
    "sparse.multiary": {"sparse": "addmm"},
    "sparse.nn.functional.activation": {"sparse.nn.functional": "leaky_relu relu relu6 softmax"},
    "sparse.nn.functional.conv": {
        "sparse.nn.functional": (
            "conv2d conv3d subm_conv2d subm_conv2d_igemm subm_conv3d subm_conv3d_igemm"
        )
    },
    "sparse.nn.functional.pooling": {"sparse.nn.functional": "max_pool3d"},
    "sparse.nn.functional.transformer": {"sparse.nn.functional": "attention"},
    "sparse.nn.layer.activation": {"sparse.nn": "LeakyReLU ReLU ReLU6 Softmax"},
    "sparse.nn.layer.conv": {"sparse.nn": "Conv2D Conv3D SubmConv2D SubmConv3D"},
    "sparse.nn.layer.norm": {"sparse.nn": "BatchNorm SyncBatchNorm"},
    "sparse.nn.layer.pooling": {"sparse.nn": "MaxPool3D"},
    "sparse.unary": {
        "sparse": (
            "abs asin asinh atan atanh cast coalesce deg2rad expm1 isnan log1p neg pca_lowrank "
            "pow rad2deg reshape sin sinh slice sqrt square sum tan tanh transpose"
        )
    },
    "static": {"nn.parameter": "Parameter"},
    "static.amp.bf16": {"static.amp": "bf16_guard decorate_bf16"},
    "static.amp.decorator": {"static.amp": "OptimizerWithMixedPrecision decorate"},
    "static.amp.fp16_lists": {"static.amp": "AutoMixedPrecisionLists CustomOpLists"},
    "static.amp.fp16_utils": {"static.amp": "fp16_guard"},
    "static.input": {"static": "InputSpec data"},
    "static.io": {
        "static": (
            "deserialize_persistables deserialize_program load load_from_file "
            "load_inference_model load_program_state normalize_program save save_inference_model "
            "save_to_file serialize_persistables serialize_program set_program_state"
        )
    },
    "static.nn": {"static": "create_parameter"},
    "static.nn.common": {"static": "ExponentialMovingAverage py_func"},
    "static.nn.control_flow": {"static": "Print"},
    "static.nn.metric": {"static": "accuracy auc"},
    "static.nn.static_pylayer": {"static.nn": "static_pylayer"},
    "tensor": {"": "einsum"},
    "tensor.compat_softmax": {"": "softmax"},
    "tensor.creation": {"": "MmapStorage create_parameter", "static": "create_global_var"},
    "tensor.einsum": {"": "einsum"},
    "utils": {"utils.environments": "strtobool"},
    "utils.deprecated": {"utils": "deprecated"},
    "utils.lazy_import": {"utils": "try_import"},
}

# Each of these has a module of its own name.
_FUSED = """
batched_gemm blha_get_max_len block_multihead_attention
build_src_rank_and_local_expert_id cal_aux_loss
cross_entropy_with_softmax_bwd_w_downcast expand_modality_expert_id fast_ln fast_rms_norm
fused_bias_act fused_dropout_add fused_gate_attention fused_layer_norm fused_partial_rope
fused_rms_norm fused_rms_norm_ext fused_rotary_position_embedding int_bincount
masked_multihead_attention moe_combine moe_combine_no_weight moe_gate_dispatch
moe_gate_dispatch_permute swiglu variable_length_memory_efficient_attention
"""
ALIASES |= {f"incubate.nn.functional.{n}": {"incubate.nn.functional": n} for n in _FUSED.split()}
_OPERATORS = ALIASES["incubate.operators"]["incubate"]
ALIASES |= {f"incubate.operators.{n}": {"incubate": n} for n in _OPERATORS.split()}

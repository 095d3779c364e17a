"""A small ERNIE 4.5 in PaddleFormers' Trainer, whose further arguments are JSON in $OPTIONS."""

import json
import os
import zlib
from pathlib import Path

import numpy as np
from paddleformers.trainer import Trainer, TrainerCallback, TrainingArguments
from paddleformers.transformers import Ernie4_5Config, Ernie4_5ForCausalLM

import paddle.distributed as dist

WORDS, BATCH = 64, 8
options = json.loads(os.environ["OPTIONS"])
parts = options.get("tensor_model_parallel_size", 1)
arguments = TrainingArguments(
    output_dir="run",
    device="cpu",
    max_steps=6,
    per_device_train_batch_size=BATCH * parts // dist.get_world_size() // 2,
    gradient_accumulation_steps=2,
    dataloader_shuffle=False,
    learning_rate=1e-2,
    weight_decay=0.1,
    logging_steps=1,
    save_strategy="no",
    report_to=["none"],
    **options,
)
config = Ernie4_5Config(
    vocab_size=WORDS,
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=2,
    head_dim=8,
    num_attention_heads=4,
    num_key_value_heads=2,
    tensor_model_parallel_size=parts,
    tensor_parallel_rank=arguments.tensor_parallel_rank,
    sequence_parallel=arguments.sequence_parallel,
    max_sequence_length=10,
)
model = Ernie4_5ForCausalLM(config)
for key, x in model.sharded_state_dict().items():
    whole = np.random.default_rng(zlib.crc32(key.encode())).normal(0, 0.1, x.global_shape)
    if "up_gate" in key:  # each rank has its part of the gate, then its part of the other half
        whole = whole.reshape(len(whole), 2, parts, -1).swapaxes(1, 2).reshape(whole.shape)
    block = tuple(slice(start, start + n) for start, n in zip(x.global_offset, x.local_shape))
    x.local_tensor.set_value((whole[block] + ("norm" in key)).astype("float32"))

rows = [(np.arange(11) * (start % 3 + 1) + start) % (WORDS - 3) + 3 for start in range(BATCH)] * 6
data = [{"input_ids": row[:-1], "labels": row[1:]} for row in rows]
losses = []


class Listener(TrainerCallback):
    def on_log(self, *_, logs, **event):
        losses.extend([logs["loss"]] if "loss" in logs else [])


Trainer(model, args=arguments, train_dataset=data, callbacks=[Listener()]).train()
if dist.get_rank() == 0:
    Path("losses.json").write_text(json.dumps(losses))
Path(f"{dist.get_rank()}.done").touch()

"""Second paths of things that exist: Paddle's inner modules, which libraries import from."""

# For each path below `paddle`, where its names are and which they are. "" is `paddle` itself.
ALIASES: dict[str, dict[str, str]] = {
    "geometric.math": {"geometric": "segment_max segment_mean segment_min segment_sum"},
    "geometric.message_passing": {"geometric": "send_u_recv send_ue_recv send_uv"},
    "geometric.message_passing.send_recv": {"geometric": "send_u_recv send_ue_recv send_uv"},
    "geometric.reindex": {"geometric": "reindex_graph reindex_heter_graph"},
    "geometric.sampling": {"geometric": "sample_neighbors weighted_sample_neighbors"},
    "geometric.sampling.neighbors": {"geometric": "sample_neighbors weighted_sample_neighbors"},
    "optimizer.adamw": {"optimizer": "AdamW"},
}

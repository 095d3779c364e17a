"""Second paths of things that exist: Paddle's inner modules, which libraries import from."""

# For each path below `paddle`, where its names are and which they are. "" is `paddle` itself.
ALIASES: dict[str, dict[str, str]] = {
    "optimizer.adamw": {"optimizer": "AdamW"},
}

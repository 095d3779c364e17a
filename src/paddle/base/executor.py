"""Running Programs, under the path that Paddle has for it."""

from paddle.static import Executor, global_scope, scope_guard

__all__ = ["Executor", "global_scope", "scope_guard"]

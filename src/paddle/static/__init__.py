"""Static graphs: build a Program once, then run it with an Executor."""

from paddle.static.executor import Executor
from paddle.static.models import *
from paddle.static.program import (
    Program,
    data,
    default_main_program,
    default_startup_program,
    gradients,
    program_guard,
)
from paddle.static.specs import InputSpec

"""`paddle.base.core`, under its other name."""

import sys

from paddle.base import core

sys.modules[__name__] = core

"""For ``from op import Operator``, with which operator tests reach their sibling.

This folder has no `__init__.py`, so it cannot hide anything of a program's own that is called `op`.
"""

import sys
from typing import Any, cast

from op_test.testsuite import operator

sys.modules[__name__] = cast(Any, operator)

"""`op_test.decorator_helper`, which operator tests import as their sibling."""

from op_test.decorator_helper import *  # noqa: F403

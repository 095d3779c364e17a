"""`op_test.gradient_checker`, which operator tests import as their sibling."""

from op_test.gradient_checker import *  # noqa: F403

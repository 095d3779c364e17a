"""`op_test.testsuite`, which operator tests import as their sibling."""

from op_test.testsuite import *  # noqa: F403

"""Binding a process to the cores beside its accelerator."""

SUCCESS_CODE, FAIL_CODE = 0, 1


def set_affinity() -> int:
    """Bind nothing, and return `FAIL_CODE`, as on any machine without such a device."""
    return FAIL_CODE

"""The GPU back end: its device, and the tuned kernels that importing it attaches to ops."""

from oarlock.cuda import kernels  # noqa: F401
from oarlock.cuda.device import Gpu

new_device = Gpu

"""Names that libraries import, and never call on the machines that Oarlock runs on.

Each can be imported, subclassed and given to `isinstance`, and raises its reason when it is called.
Nothing that a job on a processor really calls belongs here. `make stubs` lists them in the manual.
"""

# For each reason, the paths below `paddle` and their names. "" is `paddle` itself.
UNAVAILABLE: dict[str, dict[str, str]] = {
    "Oarlock runs on processors and NVIDIA GPUs only, and has no XPU, IPU or custom device": {
        "": "CustomPlace IPUPlace XPUPinnedPlace XPUPlace",
    },
    "Oarlock compiles no C++ extensions. Write the op in Python, with `oarlock.elementwise` or a "
    "`PyLayer`": {
        "sysconfig": "get_include get_lib",
    },
    "Oarlock has no automatic parallelism. Use `DataParallel` or the layers of `fleet`": {
        "distributed.auto_parallel.local_layer": "LocalLayer",
    },
}

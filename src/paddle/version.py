"""The level of Paddle's interface. `oarlock.__version__` is this project's own version."""

import paddle

full_version = paddle.__version__
major, minor, patch = full_version.split(".")
rc = "0"
cuda_version = cudnn_version = cinn_version = "False"  # Paddle's spelling of "absent"
nccl_version = "0"
with_mkl = "OFF"
hip = hip_version = None
is_tagged, tensorrt_version = True, "None"
commit = paddle.__git_commit__


def cuda() -> str:
    """Return the version of a library that was built in: "False", since nothing is prebuilt."""
    return "False"


cudnn = cinn = xpu = xpu_xre = xpu_xccl = xpu_xhpc = cuda


def nccl() -> str:
    """Return the version of NCCL, which is "0" as it is not used."""
    return nccl_version


def tensorrt() -> str:
    """Return "None", as TensorRT is not used."""
    return tensorrt_version


def mkl() -> str:
    """Return "OFF", as MKL is not used."""
    return with_mkl


def cuda_archs() -> list[int]:
    """Return the GPU architectures that kernels were built for, of which there are none."""
    return []


def show() -> None:
    """Print the versions."""
    import oarlock

    for name in ("full_version", "major", "minor", "patch", "rc"):
        print(f"{name}: {globals()[name]}")
    print(f"cuda: {cuda()}\ncudnn: {cudnn()}\noarlock: {oarlock.__version__}")

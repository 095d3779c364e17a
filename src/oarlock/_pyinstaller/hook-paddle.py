"""Tell PyInstaller of the modules that are imported by name, when they are first used."""

from PyInstaller.utils.hooks import collect_submodules

hiddenimports = [
    *collect_submodules("paddle", on_error="ignore"),
    *collect_submodules("oarlock", lambda name: "_pyinstaller" not in name, on_error="ignore"),
    *(f"scipy.{name}" for name in ("fft", "linalg", "special")),  # see `arrays.scipy_of`
]

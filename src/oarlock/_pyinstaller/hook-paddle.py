"""Tell PyInstaller of the modules imported by name, and of the source that it leaves out."""

from pathlib import Path

from PyInstaller.config import CONF
from PyInstaller.utils.hooks import collect_submodules

from oarlock.cpu import cache

hiddenimports = [
    *collect_submodules("paddle", on_error="ignore"),
    *collect_submodules("oarlock", lambda name: "_pyinstaller" not in name, on_error="ignore"),
    *(f"scipy.{name}" for name in ("fft", "linalg", "special")),  # see `arrays.scipy_of`
]

# With it, the frozen program finds what `oarlock compile` has put in a cache.
fingerprint = Path(CONF["workpath"], cache.FINGERPRINT)
fingerprint.write_text(cache.source_digest() or "", "ascii")
datas = [(str(fingerprint), "oarlock")]

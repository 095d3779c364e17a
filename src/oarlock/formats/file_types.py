"""Files that people have in place of weights, told by their first bytes."""

from __future__ import annotations

import re

HEAD_BYTES = 512
TAR, ZIP = rb".{257}ustar", rb"PK\x03\x04"
COMPRESSED = rb"\x1f\x8b\x08|BZh[1-9]1AY|\xfd7zXZ\x00"
TEXT = rb"(\xef\xbb\xbf)?\s*"
UNPACK = "Unpack it, and name the file inside."
KINDS = {
    TEXT + rb"version https://git-lfs": (
        "a Git LFS pointer, which stands for a file that was not fetched. Install Git LFS and run "
        "`git lfs pull` in the repository, or download the file itself."
    ),
    TEXT + rb"(?i:<(!doctype|!--|html|head|body|script|\?xml))": (
        "a web page, such as a server's error or a page about the file. Download the file itself, "
        "from its raw link."
    ),
    TEXT + rb'\{\s*"(error|message|code|detail)"': (
        "a server's error message in JSON. Read it, and download the file again."
    ),
    ZIP + rb".{26}[^\x00]*?/data\.pkl": (
        "a PyTorch checkpoint, which is a zip archive. Load it with PyTorch, and pass its tensors "
        "on as NumPy arrays or safetensors."
    ),
    ZIP: f"a zip archive. {UNPACK}",
    TAR: f"a tar archive. {UNPACK}",
    COMPRESSED + rb"|Rar!\x1a\x07|7z\xbc\xaf\x27\x1c": f"a compressed archive. {UNPACK}",
}


def recognise(head: bytes) -> str | None:
    """What a file is that could not be read, and what to do about it."""
    return next((text for start, text in KINDS.items() if re.match(start, head, re.DOTALL)), None)


def is_archive(head: bytes) -> bool:
    """Whether it is of a kind that `archives.py` opens."""
    return bool(re.match(b"|".join([TAR, ZIP, COMPRESSED]), head, re.DOTALL))

"""The local file system, behind the interface that checkpointing code shares with HDFS."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from paddle import _paths


class FSFileExistsError(FileExistsError):
    """The target is there already."""


class FSFileNotExistsError(FileNotFoundError):
    """The source is missing."""


class LocalFS:
    """Files and folders on this machine."""

    def need_upload_download(self) -> bool:
        return False

    def is_exist(self, fs_path: str) -> bool:
        return os.path.exists(fs_path)

    def is_file(self, fs_path: str) -> bool:
        return os.path.isfile(fs_path)

    def is_dir(self, fs_path: str) -> bool:
        return os.path.isdir(fs_path)

    def ls_dir(self, fs_path: str) -> tuple[list[str], list[str]]:
        """The names of the folders in a folder, and those of its files. A missing one has none."""
        names = sorted(os.listdir(fs_path)) if self.is_exist(fs_path) else []
        folders = [name for name in names if self.is_dir(os.path.join(fs_path, name))]
        return folders, sorted(set(names).difference(folders))

    def list_dirs(self, fs_path: str) -> list[str]:
        return self.ls_dir(fs_path)[0]

    def mkdirs(self, fs_path: str) -> None:
        os.makedirs(fs_path, exist_ok=True)

    def touch(self, fs_path: str, exist_ok: bool = True) -> None:
        if self.is_exist(fs_path) and not exist_ok:
            raise FSFileExistsError(f"touch: {fs_path} exists already.")
        Path(fs_path).touch()

    def delete(self, fs_path: str) -> None:
        """Remove a file, a link or a whole folder, if it is there."""
        if self.is_dir(fs_path) and not os.path.islink(fs_path):
            shutil.rmtree(fs_path)
        else:
            Path(fs_path).unlink(missing_ok=True)

    def rename(self, fs_src_path: str, fs_dst_path: str) -> None:
        os.rename(fs_src_path, fs_dst_path)

    def mv(
        self, src_path: str, dst_path: str, overwrite: bool = False, test_exists: bool = False
    ) -> None:
        """Move a file or a folder. Both paths are always tested, so `test_exists` is a hint."""
        if not self.is_exist(src_path):
            raise FSFileNotExistsError(f"mv: there is no {src_path}.")
        if self.is_exist(dst_path):
            if not overwrite:
                raise FSFileExistsError(f"mv: {dst_path} exists already. Pass overwrite=True.")
            source, target = Path(src_path).resolve(), Path(dst_path).resolve()
            if source.is_relative_to(target):
                raise ValueError(f"mv: replacing {dst_path} would delete {src_path} itself.")
            if target.is_relative_to(source):
                raise ValueError(f"mv: {dst_path} is inside {src_path}. Move it somewhere else.")
            self.delete(dst_path)
        shutil.move(src_path, dst_path)


_paths.complete(__name__)

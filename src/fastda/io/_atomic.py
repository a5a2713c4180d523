"""Writing files so that a failure leaves the earlier ones intact."""

import glob
import hashlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# Extended attributes. Python has them on Linux only, and some file systems have none.
_CHECKSUM_ATTRIBUTE, _ACL_ATTRIBUTE = "user.fastda.sha256", "system.posix_acl_access"


def write_atomically(contents: Mapping[Path, bytes | None]) -> None:
    """Stage each file beside its target, then rename them in order. None deletes the path.

    An exception restores the earlier files. If the process is killed, each file is complete, and
    the last is new only if all are.
    """
    staged: dict[Path, Path | None] = {}
    with ExitStack() as cleanup:

        def reserve_path(target: Path) -> Path:
            path = target.with_name(f"{_get_staging_prefix(target)}{secrets.token_hex(6)}.partial")
            cleanup.callback(path.unlink, missing_ok=True)
            return path

        for path, content in contents.items():
            if content is None:
                staged[path] = None
            elif path.is_dir():
                raise IsADirectoryError(f"{path} is a directory")
            elif is_stream(path):
                path.write_bytes(content)
            elif not path.parent.is_dir():
                raise FileNotFoundError(f"the directory {path.parent} does not exist")
            else:
                target = path.resolve()
                staged[target] = _stage_file(reserve_path(target), content, target)
        # The last rename commits the write, so its target needs no backup.
        backups = {
            target: Path(shutil.copy2(target, reserve_path(target), follow_symlinks=False))
            for target in list(staged)[:-1]
            if target.exists()
        }
        _commit_files(staged, backups)


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which is written to and not replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def find_staged_files(target: Path) -> list[Path]:
    """Return the staged versions of `target`. A killed process leaves them behind."""
    target = target.resolve()
    return list(target.parent.glob(f"{glob.escape(_get_staging_prefix(target))}*.partial"))


def compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_recorded_checksum(path: Path) -> str | None:
    """Return the checksum that `path` had when it was written, if the file system stored it."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(path, _CHECKSUM_ATTRIBUTE).decode(errors="replace")
    return None


@contextmanager
def lock_directory(directory: Path) -> Iterator[bool]:
    """Wait for an exclusive advisory lock. Yield False where `directory` cannot be locked."""
    with ExitStack() as cleanup:
        is_locked = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
                cleanup.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                is_locked = True
        yield is_locked


def _get_staging_prefix(target: Path) -> str:
    return f".{target.name[:50]}.fastda-"  # truncated to respect the limit on a name's length


def _stage_file(path: Path, content: bytes, target: Path) -> Path:
    with path.open("xb") as file:
        if sys.platform == "linux":
            with suppress(OSError):
                os.setxattr(path, _CHECKSUM_ATTRIBUTE, compute_checksum(content).encode())
        if target.exists():
            _copy_permissions(target, path)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return path


def _copy_permissions(source: Path, destination: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # the user may not belong to the group
            os.chown(destination, -1, source.stat().st_gid)
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(destination, _ACL_ATTRIBUTE, os.getxattr(source, _ACL_ATTRIBUTE))
    shutil.copymode(source, destination)


def _commit_files(staged: Mapping[Path, Path | None], backups: Mapping[Path, Path]) -> None:
    """Rename each staged file onto its target. Roll back unless the last one was renamed."""
    try:
        for target, source in staged.items():
            if source is None:
                target.unlink(missing_ok=True)
            else:
                source.replace(target)
    except BaseException:
        changed = [path for path, source in staged.items() if source is None or not source.exists()]
        if len(changed) < len(staged):
            for target in changed:
                if target in backups:
                    backups[target].replace(target)
                else:
                    target.unlink(missing_ok=True)
        raise

"""The system's errors about files, each with what to do next."""

import errno

_CURES = {
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "Check the path: a part of it is a file.",
    errno.EISDIR: "Name a file here, not a folder.",
    errno.EEXIST: "Name a folder here, not a file.",
    errno.EACCES: "Check its permissions, or choose another place.",
    errno.EROFS: "Choose another place.",
    errno.ENOSPC: "Free some space, and run the command again.",
}


def explained(error: OSError) -> str:
    cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
    return f"{cause}. {_CURES.get(error.errno or 0, '')}".strip()

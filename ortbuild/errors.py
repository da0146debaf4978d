"""Every failure that a user can meet, with its exit code. A rendered folder runs this on Python 3.6."""

from contextlib import contextmanager
from typing import Iterator


class OrtbuildError(Exception):
    """Says what went wrong and, where there is one, the fix."""

    exit_code = 1

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix


class InputError(OrtbuildError):
    """Bad usage, recipe or input file."""

    exit_code = 2


class RefusedError(OrtbuildError):
    """A rule says that the build cannot work."""

    exit_code = 3


class SourceError(OrtbuildError):
    """A fetch, hash, lock or patch failed."""

    exit_code = 4


class BuildError(OrtbuildError):
    """The compile failed."""

    exit_code = 5


class CheckError(OrtbuildError):
    """Audit, smoke or a profile limit failed."""

    exit_code = 6


class HostError(OrtbuildError):
    """The host or the engine lacks something."""

    exit_code = 7


INTERRUPTED = 130


@contextmanager
def input_errors(failure: str, fix: str) -> Iterator[None]:
    """For a path that the user chose, where a fault is bad input. The system's reason follows `failure`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{failure}: {error.strerror}.", fix) from error

"""Errors and warnings that a user can act on. On the command line, an error exits with 2."""


class GxiError(Exception):
    """A failure whose message gives the place, the value and the remedy."""

    def __init__(self, message: str) -> None:
        """The message names flags. On its way out of a public function, it comes to name keywords."""
        super().__init__(message)
        self.with_flags = message


class InputError(GxiError, ValueError):
    """A file or an option cannot be used as given."""


class OneTrait(InputError):
    """A list of traits turned out to be one column, with a comma in its name."""


class BackendError(GxiError, RuntimeError):
    """The chosen backend cannot run on this machine, or counts wrongly on it."""


class GxiWarning(UserWarning):
    """The run goes on, but something should change how its result is read. It is in the log too."""


class Stopped(KeyboardInterrupt):
    """A scan was told to stop, and has written its checkpoint. The exit status is 128 plus the signal."""

    def __init__(self, signal: int, message: str) -> None:
        super().__init__(message)
        self.signal = signal

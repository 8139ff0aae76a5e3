"""The errors that ateam raises on purpose. Each message names the cause and the mend."""


class AteamError(Exception):
    """The root of ateam's errors."""


class InputError(AteamError, ValueError):
    """A file, table or setting cannot be used. Commands exit with 2."""


class RunError(AteamError, RuntimeError):
    """A run that started could not finish. Commands exit with 1."""


class StoppedEmpty(RunError):
    """The user stopped a run that had no result so far."""


class ProtocolError(AteamError):
    """A peer sent a message that is malformed or out of range."""

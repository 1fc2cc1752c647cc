"""The errors that hgnn-dist raises on purpose. Each carries one message meant for the user."""


class HgnnError(Exception):
    """Base of the family."""


class InputError(HgnnError):
    """A file, setting or resource request is wrong. The command exits with status 2."""


class TrainingError(HgnnError):
    """A run with valid input could not go on. The command exits with status 1."""


class Diverged(TrainingError):
    """Numbers that are no longer finite. The same settings would give them again."""


class WorkersLost(TrainingError):
    """A worker died or fell silent. This is the one failure that is worth another try."""


class Stopped(HgnnError):
    """The workers were asked to stop, and have saved their state."""

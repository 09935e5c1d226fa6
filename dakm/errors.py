"""The errors that dakm raises on purpose. The command line prints them without a traceback."""


class DakmError(Exception):
    """A problem that the user can mend."""


class InputError(DakmError, ValueError):
    """Data, a file or a parameter is not what it should be."""


class DamagedError(InputError):
    """A store or a model file is incomplete or corrupt."""


class ResourceError(DakmError, RuntimeError):
    """Memory, disk or workers cannot carry the job."""

"""For users' scripts: the error that is shown with no traceback."""

from driftlab.runtime.errors import InputError, exit_on_mistake

__all__ = ["InputError", "exit_on_mistake"]

"""The error that users are meant to see."""


class InputError(ValueError):
    """A mistake in a study or an input file.

    The message names the file, the key or cell, the value and the remedy. It is shown with no traceback.
    """

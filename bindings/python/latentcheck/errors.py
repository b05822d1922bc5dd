"""The ways in which a question gets no answer."""


class Error(Exception):
    """Any error of latentcheck's. Bad input may have a `place`, such as a line, and a `cure`."""

    kind: str
    place: str | None = None
    cure: str | None = None


class InputError(Error, ValueError):
    """The input is wrong, or past a limit of size."""

    kind = "input"


class NoAnswer(Error):
    """The question is well formed, but there is no number to give."""


class Undefined(NoAnswer):
    """The quantity is undefined with positive probability."""

    kind = "undefined"


class Infinite(NoAnswer):
    """The moment is infinite."""

    kind = "infinite"


class OutOfReach(NoAnswer):
    """No route reaches the quantity within the work limit."""

    kind = "out_of_reach"


class Fault(Error):
    """A fault in latentcheck itself, such as two routes that disagree."""

    kind = "fault"


class NoAnswerWarning(UserWarning):
    """Some rows have no value. The `note` of each says why."""


def of_kind(kind: str, text: str, place: str | None, cure: str | None) -> Error:
    """Make the exception for one of the library's errors."""
    error = next(own for own in (InputError, Undefined, Infinite, OutOfReach, Fault) if own.kind == kind)(text)
    error.place, error.cure = place, cure
    return error

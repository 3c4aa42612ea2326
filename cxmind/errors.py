"""Errors whose message is written for the user: what is wrong, the value received and what to do next."""


class CxMindError(Exception):
    """The base of every error that a page or a command shows as it is."""


class InvalidInput(CxMindError):
    """A value that the user gave cannot be used."""


class RefusedFile(InvalidInput):
    """A file cannot be imported, for example because it is not a radiograph that can be shown faithfully."""


class NotFound(CxMindError):
    """The named thing does not exist, or no longer does."""


class Forbidden(CxMindError):
    """The acting user may not do this."""


class NotSignedIn(CxMindError):
    """Nobody is signed in, or the name or password is wrong."""


class TooManyTries(CxMindError):
    """A rate limit has been reached. The same request may succeed after a wait."""


class Conflict(CxMindError):
    """The request conflicts with the current state, such as a taken name or data that has since changed."""


class NeedsConfirmation(CxMindError):
    """The request has a consequence that the user should weigh first. Repeating it as confirmed carries it out."""


class ModelError(CxMindError):
    """A model could not be loaded or could not answer."""


class Unavailable(ModelError):
    """A model's server is down, slow or overloaded. The same request may succeed later."""


class Damaged(CxMindError):
    """Something that the workspace had stored is missing, or is no longer what was stored."""


class NotDurable(CxMindError):
    """A change has not reached the workspace's durable copy (its replica), so it must not be reported as saved."""

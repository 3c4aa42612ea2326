"""Errors whose message is written for the user: the thing, the value received, the next action."""


class CxMindError(Exception):
    """The base of every error that a page or a command shows as it is."""


class InvalidInput(CxMindError):
    """A value that the user gave cannot be used."""


class RefusedFile(InvalidInput):
    """A file is not a radiograph that can be shown faithfully."""


class NotFound(CxMindError):
    """The named thing does not exist, or no longer does."""


class Forbidden(CxMindError):
    """The acting user may not do this."""


class NotSignedIn(CxMindError):
    """Nobody is signed in, or the name or password is wrong."""


class TooManyTries(CxMindError):
    """A limit has been reached that time will lift."""


class Conflict(CxMindError):
    """The act was based on a state that has since changed."""


class NeedsConfirmation(CxMindError):
    """The act has a consequence that the user should weigh. It is done if it is repeated as confirmed."""


class ModelError(CxMindError):
    """A model could not be loaded or could not answer."""


class Unavailable(ModelError):
    """A model's server is down, slow or overloaded. The same request may succeed later."""


class Damaged(CxMindError):
    """Something that the workspace had stored is missing, or is no longer what was stored."""


class NotDurable(CxMindError):
    """Work has not reached the durable copy, so it must not be called saved."""

"""Why a source could not be read, in words for the user."""

import errno
import logging
import os
import socket
import ssl

from wqtop import masking
from wqtop.model import TroubleKind

log = logging.getLogger(__name__)


class SourceError(Exception):
    """A source could not be read. The message is for the user."""

    def __init__(self, message: str, cause: TroubleKind = "nonsense") -> None:
        super().__init__(message)
        self.cause = cause


class NoManager(SourceError):
    """What answered is surely no manager."""


def reason(error: BaseException) -> str:
    """The innermost cause of an error in a few words, without the wrappers' errno and addresses."""
    if isinstance(error, socket.gaierror | UnicodeError):
        return "host name not found"
    if isinstance(error, MemoryError):
        return "out of memory (see ulimit -v)"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({(error.reason or 'closed').lower().replace('_', ' ')})"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    if inner:
        return reason(inner)
    if str(error):
        return masking.cut(str(error), 200)
    return "connection closed" if isinstance(error, ConnectionError) else type(error).__name__


def is_out_of_descriptors(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)


def unforeseen(error: Exception) -> str:
    """Logs a fault of wqtop's own and returns a message for it, so that it costs only the source that revealed it."""
    log.debug("unforeseen error", exc_info=error)
    if isinstance(error, MemoryError) or is_out_of_descriptors(error):
        return f"wqtop failed on this reply: {reason(error)}"
    return f"wqtop failed on this reply ({type(error).__name__}; --debug-file has the details)"

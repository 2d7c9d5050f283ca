"""libctrld through ctypes. <ctrld/client.h> specifies each call."""
import ctypes
import errno
import functools
import json
import os
import weakref
from ctypes import c_char_p, c_double, c_int, c_uint64, c_void_p
from pathlib import Path
from typing import Any

SONAME = "libctrld.so.0"

# Each function's result, and its arguments after the client.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "free": (None,),
    "error": (c_char_p,),
    "set_timeout": (c_int, c_double),
    "connect": (c_int, c_char_p),
    "request": (c_int, c_char_p, c_void_p),
    "attach": (c_int, c_char_p),
    "period": (c_double,),
    "column_count": (c_int,),
    "column_name": (c_char_p, c_int),
    "column_unit": (c_char_p, c_int),
    "read_many": (c_int, c_void_p, c_void_p, c_int),
    "read_newest": (c_int, c_void_p, c_void_p),
    "lost": (c_uint64,),
    "wait": (c_int, c_double),
    "lease": (c_int, c_char_p),
    "state_find": (c_int, c_char_p),
    "stream": (c_int, c_int, c_void_p, c_void_p, c_double),
    "follow_begin": (c_int, c_void_p, c_void_p),
    "follow": (c_int, c_double),
}


class Error(Exception):
    """Any failure of this package."""


class BadInput(Error, ValueError):
    """The call itself was wrong, and nothing has changed."""


class Refused(Error):
    """The call was sound, but the loop could not do it."""


class Disconnected(Error, ConnectionError):
    """The daemon is absent, has gone or did not reply."""


FAILURES: dict[int, type[Error]] = {
    errno.EINVAL: BadInput, errno.EMSGSIZE: BadInput, errno.ENOENT: BadInput,
    errno.EREMOTEIO: Refused, errno.EAGAIN: Refused, errno.ECANCELED: Refused, errno.ETIME: Refused,
    errno.EPIPE: Disconnected, errno.ETIMEDOUT: Disconnected,
}


class Trajectory(ctypes.Structure):
    _fields_ = [("state_count", c_int), ("point_count", c_int), ("states", c_void_p),
                ("times", c_void_p), ("values", c_void_p), ("expiry", c_double)]


@functools.cache
def library() -> ctypes.CDLL:
    """Meson leaves the way to the library in the package; pip leaves it to the dynamic linker."""
    way = Path(__file__).resolve().with_name("library-folder")
    default = str(way.parent / way.read_text().strip() / SONAME) if way.exists() else SONAME
    try:
        loaded = ctypes.CDLL(os.environ.get("CTRLD_LIBRARY", default))
    except OSError as failure:
        raise Error(f"cannot load libctrld: {failure}; install ctrld, or set CTRLD_LIBRARY to the "
                    f"path of {SONAME}") from None
    loaded.ctrld_new.restype = c_void_p
    loaded.ctrld_mode_name.restype = loaded.ctrld_guarantee_name.restype = c_char_p
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(loaded, "ctrld_" + name)
        function.restype, function.argtypes = result, [c_void_p, *arguments]
    return loaded


def encode(text: str) -> bytes:
    if "\0" in text:
        raise BadInput(f"{text!r} has a NUL character")
    return os.fsencode(text)


class Connection:
    """One `struct ctrld_client`, for one thread at a time."""

    def __init__(self, socket: str | None, timeout: float) -> None:
        self._handle = library().ctrld_new()
        if not self._handle:
            raise MemoryError
        self._free = weakref.finalize(self, library().ctrld_free, self._handle)
        self._free.atexit = False  # another thread may still be in a call
        self.call("set_timeout", timeout)
        if self.get("connect", None if socket is None else encode(socket)) < 0:
            raise Disconnected(self._reason())

    def close(self) -> None:
        self._free()

    def get(self, name: str, *arguments: object) -> Any:
        if not self._free.alive:
            raise Disconnected("the client has been closed")
        return getattr(library(), "ctrld_" + name)(self._handle, *arguments)

    def call(self, name: str, *arguments: object) -> int:
        """As get(), for a function that may fail. A wait that a signal cuts short gives 0."""
        result: int = self.get(name, *arguments)
        if result < 0 and result != -errno.EINTR:
            raise FAILURES.get(-result, Error)(self._reason())
        return max(result, 0)

    def request(self, members: dict[str, Any]) -> dict[str, Any]:
        text = c_char_p()
        self.call("request", json.dumps(members).encode(), ctypes.byref(text))
        reply: dict[str, Any] = json.loads(text.value or b"")
        return reply

    def _reason(self) -> str:
        return str(self.get("error").decode(errors="replace"))

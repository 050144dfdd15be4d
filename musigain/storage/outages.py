"""Tell storage that is out of order, which a retry may cure, from a path that is wrong."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from musigain.errors import OutageError

OUTAGE_ERRNOS = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EHOSTDOWN, errno.ENOTCONN)
# Arrow gives an object store's errors only as text. These are S3's, and then Google Cloud's.
OUTAGE_MESSAGE = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|SLOW_DOWN|THROTTLING"
    r"|REQUEST_TIMEOUT|\w+ \(HTTP status (5\d\d|408|429)\))"
    r"|Status\((UNAVAILABLE|INTERNAL|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED)"
)


@contextmanager
def reporting_outages(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in OUTAGE_ERRNOS or OUTAGE_MESSAGE.search(str(error)):
            raise OutageError(f"The storage of {path} failed. Try again later. {error}") from None
        raise

"""Maps exceptions to HTTP responses with a `detail`."""

import errno
import logging
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from handcue.streaming.core.errors import InputError, format_validation_error
from handcue.streaming.formats.limits import LimitError

STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)

logger = logging.getLogger(__name__)


class Refusal(BaseModel):
    detail: str


def describe_refusals(*status_codes: int) -> dict[int | str, dict[str, Any]]:
    """Return a route's `responses` entries for the OpenAPI schema."""
    return {status_code: {"model": Refusal} for status_code in status_codes}


def add_exception_handlers(app: FastAPI) -> None:
    for exception_type in HTTPException, InputError, OSError, RequestValidationError:
        app.add_exception_handler(exception_type, _create_error_response)


async def _create_error_response(request: Request, error: Exception) -> JSONResponse:
    if storage_error := _find_storage_error(error):
        logger.error("Cannot store the data of %.200s: %s", request.scope["path"], storage_error)
        return JSONResponse({"detail": f"The server cannot write to its disk: {storage_error.strerror}."}, 507)
    match error:
        case HTTPException():
            return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        case RequestValidationError():
            return JSONResponse({"detail": format_validation_error(error)}, 422)
        case InputError():
            return JSONResponse({"detail": str(error)}, 413 if isinstance(error, LimitError) else 422)
    raise error


def _find_storage_error(error: BaseException | None) -> OSError | None:
    """Search the chain of causes, since FastAPI wraps an error in form parsing in a 400."""
    while error and not (isinstance(error, OSError) and error.errno in STORAGE_ERRNOS):
        error = error.__cause__
    return error if isinstance(error, OSError) else None

"""The route that recognizes an uploaded recording."""

from typing import Annotated, Any, NoReturn

from fastapi import APIRouter, Form, HTTPException, Request, UploadFile
from pydantic import AfterValidator, BaseModel, Field, create_model

from handcue.service.api.errors import describe_refusals
from handcue.service.pipeline.concurrency import wait_first_completed
from handcue.service.pipeline.stream_settings import StreamSettings
from handcue.service.pipeline.upload_recognizer import Upload, UploadRecognizer, UploadResult
from handcue.streaming.core.errors import InputError
from handcue.streaming.formats.metadata import SourceMetadata

MAX_FILE_NAME_LENGTH = 200
# A form may repeat these fields, or separate their values by commas.
REPEATABLE_FIELDS = ("labels", "threshold")
_RepeatedText = Annotated[list[str] | None, AfterValidator(lambda values: ",".join(filter(None, values or ())) or None)]


class _BaseUploadForm(BaseModel, extra="forbid"):
    file: UploadFile
    model: str | None = None
    poses: bool = False
    hands: bool = False


# The values stay text here, since FastAPI would read a tuple field as a repeated one. Their own models parse them.
_TEXT_FIELDS: dict[str, Any] = {
    name: (_RepeatedText if name in REPEATABLE_FIELDS else str | None, Field(None, description=field.description))
    for name, field in (SourceMetadata.model_fields | StreamSettings.model_fields).items()
}
UploadForm = create_model("UploadForm", __base__=_BaseUploadForm, **_TEXT_FIELDS)


def create_router(recognizer: UploadRecognizer) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/recognize", responses=describe_refusals(400, 408, 413, 422, 429, 503, 507))
    async def recognize_upload(
        request: Request,
        form: Annotated[UploadForm, Form(media_type="multipart/form-data")],
    ) -> UploadResult:
        """The events in a recording. The other fields are source metadata, the zone and recognition options."""
        if query_names := request.query_params.keys() - {"token"}:
            raise InputError(f"Send {min(query_names)!r:.80} as a form field beside `file`, not in the query.")
        return await wait_first_completed(recognizer.recognize_upload(_parse_form(form)), _raise_on_disconnect(request))

    return router


def _parse_form(form: _BaseUploadForm) -> Upload:
    values = dict(form)
    return Upload(
        file=form.file.file,
        name=(form.file.filename or "the upload")[-MAX_FILE_NAME_LENGTH:],
        metadata=SourceMetadata.from_values(**{name: values[name] for name in SourceMetadata.model_fields}),
        model=form.model,
        settings={name: values[name] for name in StreamSettings.model_fields},
        poses=form.poses,
        hands=form.hands,
    )


async def _raise_on_disconnect(request: Request) -> NoReturn:
    """uvicorn does not cancel a handler when its client disconnects."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    raise HTTPException(400, "The client disconnected.")

"""The base class of option groups, which arrive as Python values, JSON, form fields or command-line text."""

from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ValidationError

from handcue.streaming.core.errors import InputError, format_validation_error

CommaSeparated = BeforeValidator(
    lambda value: [item.strip() for item in value.split(",")] if isinstance(value, str) else value
)


class Options(BaseModel, frozen=True, extra="forbid"):
    @classmethod
    def from_values(cls, **values: Any) -> Self:
        """Validate `values`, of which None means "not given". Raise InputError for an invalid value."""
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            raise InputError(format_validation_error(error)) from error

    def override(self, request: BaseModel) -> Self:
        """Return a copy with each field of this class that `request` sets to a value other than None."""
        overrides = request.model_dump(include=set(type(self).model_fields), exclude_unset=True, exclude_none=True)
        return self.from_values(**self.model_dump(exclude_unset=True) | overrides)

"""The messages of the protocol. The server's OpenAPI description is made from these."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from localjudge.values.images import MAX_IMAGES
from localjudge.values.questions import MAX_LEVELS, MAX_OPTIONS

DECIDE_PATH = "/v1/systemone"
MODELS_PATH = "/v1/models"
HEALTH_PATH = "/health"
DEFAULT_MODEL = "jev-latest"

DETAILS_HEADER = "Localjudge-Details"
"""Asks for the ``localjudge`` key in a reply. Other servers ignore a header they do not know."""
DETAILS_VERSION = 1
ADDITIONS = ("reference", "context", "images")
"""A server from before these would misread a request that has them."""

TOO_LONG = "max_tokens_exceeded"
UNREADABLE = "unreadable_input"

_MOST_ENTRIES = 1000
_EXAMPLE: dict[str, Any] = {
    "state": "I was charged twice. Please fix it today.",
    "questions": {"urgent": {"type": "noul", "instructions": "Does this need attention today?"}},
}

Content: TypeAlias = str | dict[str, Any] | list[Any]
# Only described: a question refuses what is blank, with a better message.
Level = Annotated[
    Content, Field(json_schema_extra={"minLength": 1, "minItems": 1, "minProperties": 1})
]
Name = Annotated[str, Field(json_schema_extra={"minLength": 1})]
Probability = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0)]


class _Open(BaseModel):
    model_config = ConfigDict(strict=True)


class _Bounded(_Open):
    @model_validator(mode="before")
    @classmethod
    def _few_keys(cls, data: Any) -> Any:
        """Each wrong entry would be an error of its own, and a million of those take a gigabyte."""
        criteria = data.get("criteria") if isinstance(data, dict) else None
        for entries in (data, criteria):
            if isinstance(entries, dict | list) and len(entries) > _MOST_ENTRIES:
                raise ValueError(f"It has {len(entries):,} entries, far more than can be valid")
        return data


class _Closed(_Bounded):
    """A misspelt key would change the question in silence."""

    model_config = ConfigDict(extra="forbid")


class NoulCriteria(_Closed):
    """What counts as yes, and what as no."""

    true: Content | None = None
    false: Content | None = None


class NoulQuestion(_Closed):
    """A yes/no question or a statement."""

    type: Literal["noul"]
    instructions: Content | None = None
    criteria: NoulCriteria | None = None


class ChoiceQuestion(_Closed):
    """A choice among named options, each with a description or null."""

    type: Literal["choice"]
    instructions: Content | None = None
    criteria: dict[Name, Content | None] = Field(min_length=2, max_length=MAX_OPTIONS)


class ScoreQuestion(_Closed):
    """A rating on ordered levels, the lowest first."""

    type: Literal["score"]
    instructions: Content | None = None
    criteria: list[Level] = Field(
        min_length=2, max_length=MAX_LEVELS, json_schema_extra={"uniqueItems": True}
    )


WireQuestion = Annotated[NoulQuestion | ChoiceQuestion | ScoreQuestion, Field(discriminator="type")]


class DecideRequest(_Bounded):
    """Named questions about one state."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    model: str | None = Field(None, description="Any name. The model that is served answers.")
    state: Content
    questions: dict[str, WireQuestion] = Field(min_length=1)
    images: list[str] = Field(
        [], max_length=MAX_IMAGES, description="Each as base64 or a data: URL. No URL is fetched."
    )
    localjudge_hidden: bool = Field(
        False, description=f"With {DETAILS_HEADER}, also send the features that a head reads."
    )
    localjudge_reasoning: bool = Field(False, description="Judge a model's reasoning too.")
    localjudge_context: list[Literal["given", "sources", "reference"]] | None = Field(
        None,
        max_length=3,
        fail_fast=True,
        description="The context to show with each yes/no question.",
    )


class NoulAnswer(_Open):
    """The probability of yes."""

    type: Literal["noul"]
    noul: Probability


class ChoiceAnswer(_Open):
    """The most probable option, and the probability of each."""

    type: Literal["choice"]
    choice: str
    probabilities: dict[str, Probability]
    confidence: float | None = None


class ScoreAnswer(_Open):
    """The expected zero-based level, and the probability of each."""

    type: Literal["score"]
    score: FiniteFloat
    legend: dict[str, Any] = {}
    probabilities: dict[str, Probability]
    confidence: float | None = None


WireAnswer = Annotated[NoulAnswer | ChoiceAnswer | ScoreAnswer, Field(discriminator="type")]


class Usage(_Open):
    """The tokens read and written."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None


class Logits(_Open):
    """The uncalibrated numbers behind an answer."""

    logits: list[FiniteFloat]
    reading: str
    negated: bool
    certain: bool
    hidden: list[FiniteFloat] | None = None


class AnswerDetails(_Open):
    """What an answer holds besides its probabilities."""

    explanation: str | None
    sentence: str | None
    warnings: list[str]
    raw: Logits | None
    calibration: str | None
    tokens: Count
    cached: bool
    parts: list[dict[str, Any]] = []
    claims: list[dict[str, Any]] = []
    model: str | None = Field(None, description="Set if another model than the served one decided.")


class ServedModel(_Open):
    """The weights and prompts to which a calibration is tied."""

    name: str
    prompt: str | None
    identity: str | None


class Details(_Open):
    """What a localjudge server adds to a reply, when the request has the header for it."""

    version: int
    model: ServedModel
    answers: dict[str, AnswerDetails] = {}
    reads: list[str] = Field([], description="Which later additions to a request it understands.")


class DecideReply(_Open):
    """An answer under the name of each question."""

    model: str | None = None
    answers: dict[str, WireAnswer]
    usage: Usage | None = None
    localjudge: Details | None = None


class ListedModel(_Open):
    """A name that requests may use."""

    name: str
    description: str
    release_date: str


class ModelsReply(_Open):
    """The model that is served."""

    models: list[ListedModel]
    localjudge: Details | None = None


class Health(_Open):
    """The server is ready, and holds this many requests."""

    status: Literal["ok"]
    requests: Count


class Problem(_Open):
    """Why a request was refused."""

    error_type: str
    message: str


class InvalidField(_Open):
    """A part of the request that is not valid."""

    loc: list[str | int]
    msg: str
    type: str


class ErrorReply(_Open):
    """A list for status 422, and otherwise one problem."""

    detail: Problem | list[InvalidField]

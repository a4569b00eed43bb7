"""The two replies of a language model. Their JSON schemas are made from these types.

Every key is named, because not all providers take a schema with keys of the model's choosing. A part that is not
required may be left out by the model; it is then read as empty, unless it is an object.
"""

from typing import Annotated, Literal, NotRequired, TypedDict

from org_chaos.core.fix import Severity
from org_chaos.spec.model_keys import MODEL_FAULTS

Words = Annotated[str, {"minLength": 1}]
ModelFault = Annotated[str, {"enum": list(MODEL_FAULTS)}]


class Row(TypedDict):
    actor: NotRequired[str]
    step: NotRequired[str]
    wait: NotRequired[str]
    when: NotRequired[str]
    do: NotRequired[str]


class Rule(TypedDict):
    says: str
    test: str


Rows = Annotated[list[Row], {"maxItems": 30}]
Rules = Annotated[list[Rule], {"maxItems": 4}]
WrittenModel = TypedDict(
    "WrittenModel",
    {
        "rows": Rows,
        "state": str,
        "faults": NotRequired[Annotated[list[ModelFault], {"maxItems": 3}]],
        "always": NotRequired[Rules],
        "finally": NotRequired[Rules],
        "idle": NotRequired[Annotated[list[str], {"maxItems": 8}]],
        "fixed_rows": NotRequired[Rows],
        "fixed_state": NotRequired[str],
    },
)


class Claim(TypedDict):
    quote: str
    action: Words
    result: Words
    why: Words
    how_it_breaks: Words
    steps: Annotated[list[str], {"maxItems": 12}]
    current_plan: str
    required_shape: str
    fix_kind: Literal["structural", "retry", "timeout", "log", "reminder"]
    severity: Severity
    lasting: bool
    known_from: NotRequired[str]
    decision_quote: NotRequired[str]
    model: NotRequired[WrittenModel]


class Translation(TypedDict):
    english: str
    translation: str


class Draft(TypedDict):
    criterion: str
    block: str


class Findings(TypedDict):
    language: str
    invariants: Annotated[list[Words], {"minItems": 1, "maxItems": 8}]
    findings: Annotated[list[Claim], {"maxItems": 8}]
    soundness: str
    labels: NotRequired[Annotated[list[Translation], {"maxItems": 40}]]
    drafts: NotRequired[Annotated[list[Draft], {"maxItems": 40}]]


class Ruling(TypedDict):
    id: str
    attempt: str
    stands: bool
    fix_is_structural: bool


class Rulings(TypedDict):
    rulings: list[Ruling]

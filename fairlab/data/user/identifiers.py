"""The names by which columns say that they identify a person or a row."""

import re

_WHO = (
    "applicant|borrower|child|client|customer|employee|identity|individual|member|participant"
    "|patient|person|respondent|speaker|student|subject|subj|user"
)
PERSON_ID = re.compile(rf"(?i:({_WHO})[\W_]?(id|no|nr|nbr|num|number|name|code|key)$|^(mrn|ssn)$)")
PERSON_WORD = re.compile(rf"(?i:^({_WHO})$)")
ANY_ID = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|mrn)($|[\W_])|^(p|u|hh|case)id$|account[\W_]?(id|no|nr|number)$)"
    r"|[a-z]I[dD]$"
)
NO_PERSON = re.compile(r"(?i:^unnamed|^_*index(_level_\d+)?_*$|^row$|^(first|last|sur)[\W_]?name$)")
ID_NAME = re.compile(
    "|".join(pattern.pattern for pattern in (PERSON_ID, ANY_ID, NO_PERSON))
    + r"|(?i:^(full)?[\W_]?name$)"
)


def may_name_people(name: str) -> bool:
    return any(pattern.search(name) for pattern in (PERSON_ID, PERSON_WORD, ANY_ID))

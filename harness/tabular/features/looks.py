"""What a column looks like, by its name or by its cells: an id, a date, a time."""

import re

from harness.tabular.features.columns import ISO_DATE
from harness.tabular.files.spelling import name_key

MAX_LEVELS = 100
FEW_LEVELS = 10
FEWEST_GROUPS = 5
_LEVELS_SAMPLED = 200

_ID_NAME = re.compile(
    r"(.* )?(id|uuid|identifier)|id .*|index|idx|level 0|row|row ?names?|rowid|no\.?|nr\.?|#"
    r"|(sample|row|record|case|serial|obs|observation) ?(number|num|no\.?|nr\.?|index|#)"
)
# New rows are about new people, but come from the same few stores or machines.
_PEOPLE = (
    "customer|cust|client|patient|subject|subj|participant|person|user|household|account|member"
    "|student|employee|respondent|individual|player|animal"
)
_THINGS = (
    "store|shop|site|school|hospital|clinic|doctor|device|machine|sensor|station|vehicle|batch|lot"
    "|order|session|visit|match|game|product|item|group|cluster|unit"
)
_NUMBERING = r" ?(id|uuid|number|num|no\.?|nr\.?|code|key|#)"
_PERSON_NAME = re.compile(rf"({_PEOPLE})( ?name)?")
_PERSON_ID_NAME = re.compile(rf"(.* )?({_PEOPLE}){_NUMBERING}|[pu]id")
_THING_ID_NAME = re.compile(rf"(.* )?({_THINGS}){_NUMBERING}")

_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|time stamp)|ts|unix ?time")
_TIME_NAME = re.compile(r"t|time|day|week|step|time ?step|period|epoch")
_OTHER_DATE = re.compile(
    r"(\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}\.\d\d?\.\d\d?"
    r"|\d\d?[- ][a-z]{3,9}\.?[- ]\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4})([ ,t]+\d\d?:.*)?",
    re.IGNORECASE,
)


def _words(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", name))


def has_id_name(name: str) -> bool:
    """Such as `id`, `index` or `Sample Number`."""
    return bool(_ID_NAME.fullmatch(_words(name)))


def has_group_name(name: str) -> bool:
    """Such as `store_id`, `CustomerNo` or `patient`: rows that share one may belong together."""
    patterns = _ID_NAME, _PERSON_NAME, _PERSON_ID_NAME, _THING_ID_NAME
    return any(pattern.fullmatch(_words(name)) for pattern in patterns)


def holds_groups(name: str, distinct: int) -> bool:
    """Whether the column numbers groups, and is no input. With few values it is a category."""
    if _PERSON_ID_NAME.fullmatch(_words(name)):
        return distinct >= FEWEST_GROUPS
    return has_group_name(name) and distinct > FEW_LEVELS


def has_date_name(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(_words(name)))


def has_time_name(name: str) -> bool:
    """Such a column may order the rows, but may also hold a duration."""
    return bool(_TIME_NAME.fullmatch(_words(name)))


def look_like_dates(labels: list[str]) -> bool:
    return most_match(labels, ISO_DATE) or most_match(labels, _OTHER_DATE)


def most_match(labels: list[str], pattern: re.Pattern[str]) -> bool:
    sample = labels[:: len(labels) // _LEVELS_SAMPLED + 1]
    return 4 * sum(bool(pattern.fullmatch(label)) for label in sample) > 3 * len(sample)

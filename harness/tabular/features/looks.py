"""What a column looks like, by its name or by its cells: an id, a date, a time."""

import re

from harness.tabular.features.columns import ISO_DATE
from harness.tabular.files.spelling import name_key

MAX_LEVELS = 100  # a column with more labels is no input, unless the user names it
FEW_LEVELS = 10  # up to so many labels are a category, even under the name of an id
FEWEST_GROUPS = 5  # the different labels or times that a marker needs
_LEVELS_SAMPLED = 200
_MOST = 0.75  # "most" of a column's labels are more than this share

# Names are matched as `_words` gives them: in lower case, and with spaces for underscores.
# "order id", "id of row", "index", "no.", "sample number"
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
_PERSON_NAME = re.compile(rf"({_PEOPLE})( ?name)?")  # "patient", "username"
_PERSON_ID_NAME = re.compile(rf"(.* )?({_PEOPLE}){_NUMBERING}|[pu]id")  # "customerno", "uid"
_THING_ID_NAME = re.compile(rf"(.* )?({_THINGS}){_NUMBERING}")  # "home store code"

# "order date", "timestamp", "unix time"
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|time stamp)|ts|unix ?time")
_TIME_NAME = re.compile(r"t|time|day|week|step|time ?step|period|epoch")  # "week", "timestep"

# A date that is not written as ISO_DATE is, with a time or without.
_OTHER_DATE = re.compile(
    r"(\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"  # 31/01/2024
    r"|\d{4}\.\d\d?\.\d\d?"  # 2024.01.31
    r"|\d\d?[- ][a-z]{3,9}\.?[- ]\d{2,4}"  # 31-Jan-24
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})"  # January 31, 2024
    r"([ ,t]+\d\d?:.*)?",  # then perhaps 14:30
    re.IGNORECASE,
)
# "5 kg", "$1,200", "12%", "<0.5", "80 m2"
NUMBER_WITH_UNIT = re.compile(r"[-+(<>~$€£¥ ]*\d[\d.,]* ?[^\d\s]{0,6}[23]?")
_BEFORE_FINAL_ID = re.compile(r"(?<=[a-z])(?=I[dD]$)")  # between "store" and "Id" in "storeId"


def _words(name: str) -> str:
    """A name as lower-case words: both storeId and Store_ID give 'store id'."""
    return name_key(_BEFORE_FINAL_ID.sub(" ", name))


def has_id_name(name: str) -> bool:
    """Whether it is named like `id`, `index` or `Sample Number`."""
    return bool(_ID_NAME.fullmatch(_words(name)))


def has_group_name(name: str) -> bool:
    """Whether it is named like `store_id`, `CustomerNo` or `patient`, which may group rows."""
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
    """Whether it is named like `t` or `week`. It may order the rows, but may hold a duration."""
    return bool(_TIME_NAME.fullmatch(_words(name)))


def look_like_dates(labels: list[str]) -> bool:
    return most_match(labels, ISO_DATE) or most_match(labels, _OTHER_DATE)


def most_match(labels: list[str], pattern: re.Pattern[str]) -> bool:
    """Whether most of the labels match the pattern, judged by an evenly spaced sample."""
    step = len(labels) // _LEVELS_SAMPLED + 1
    sample = labels[::step]
    matches = sum(bool(pattern.fullmatch(label)) for label in sample)
    return matches > _MOST * len(sample)

"""The words for a patient's record, which FHIR, HL7 and C-CDA share. A status is said, and said first."""

import re

from asktwice.sources.readers.writing import record

_MEDICINE = {
    "active": "The patient takes {}",
    "stopped": "{} was stopped, and the patient must no longer take it",
    "on-hold": "{} is on hold, and the patient must not take it for now",
    "cancelled": "{} was cancelled, and the patient must not take it",
    "completed": "{} was completed, and the patient no longer takes it",
    "not-taken": "The patient is not taking {}",
    "forbidden": "The patient must not take {}",
    "draft": "{} is only proposed, and has not been prescribed",
    "intended": "The patient has not yet started {}, which is planned",
    "given": "The patient was given {}",
    "not-given": "The patient was not given {}",
    "dispensed": "{} was dispensed",
    "not-dispensed": "{} was not dispensed",
    "unknown": "It is not known whether the patient takes {}",
}
FLAGS = {
    **{"H": "high", "L": "low", "N": "normal", "A": "abnormal", "AA": "critically abnormal"},
    **{"HH": "critically high", "LL": "critically low", "HU": "very high", "LU": "very low"},
    **{"POS": "positive", "NEG": "negative", "DET": "detected", "ND": "not detected"},
    **{"S": "susceptible", "R": "resistant", "I": "intermediate"},
}
_FREQUENCIES = {
    **{"QD": "once a day", "BID": "twice a day", "TID": "three times a day", "QID": "four times a day"},
    **{"QOD": "every other day", "QAM": "every morning", "QPM": "every evening", "PRN": "as needed"},
    **dict.fromkeys(("QHS", "HS"), "at bedtime"),
    **{"AC": "before meals", "PC": "after meals", "MORN": "in the morning", "EVE": "in the evening"},
    **{"BED": "at bedtime", "WK": "once a week", "MO": "once a month"},
}
PERIODS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "wk": "week", "mo": "month", "a": "year"}
_UNITS = {"ug": "mcg", "mm[Hg]": "mmHg", "Cel": "°C", "[degF]": "°F", "[iU]": "units", "[IU]": "units"}
_UNITS["1"] = ""  # a count
_SEXES = {"F": "female", "M": "male", "female": "female", "male": "male"}
_MONTHS = "January February March April May June July August September October November December"
_DATE = re.compile(
    r"(\d{4})-?(0[1-9]|1[0-2])-?([0-3]\d)(?:[T ]?([0-2]\d):?([0-5]\d)[\d:.]*)?(?:Z|[+-][\d:]+)?"
)


def patient(name: str, sex: str, born: str, died: str = "") -> list[str]:
    facts = [("is", name), ("is", _SEXES.get(sex)), ("was born on", date(born)), ("died on", date(died))]
    return [record(f"The patient {words} {fact}") for words, fact in facts if fact]


def medicine(status: str, drug: str) -> str:
    """What the status of an order means for the patient."""
    other = "The patient was prescribed {}" + f" (status: {status})" * bool(status)
    return _MEDICINE.get(status, other).replace("{}", drug, 1)


def result(name: str, value: str, flag: str = "") -> str:
    return (f"{name} was {value}" if value else name) + f", which is {flag}" * bool(flag)


def frequency(code: str) -> str:
    if every := re.fullmatch(r"Q(\d+)([HDW])", code.upper()):
        return every_so_often("1", every[1], {"H": "h", "D": "d", "W": "wk"}[every[2]])
    return _FREQUENCIES.get(code.upper(), code)


def every_so_often(times: str, period: str, unit_code: str) -> str:
    name, times = PERIODS.get(unit_code, unit_code), times.removesuffix(".0")
    often = {"1": "once", "2": "twice"}.get(times, f"{times} times")
    if (period := period.removesuffix(".0")) == "1":
        return f"{often} {'an' if name == 'hour' else 'a'} {name}"
    return f"{'' if times == '1' else often} every {period} {name}s".strip()


def unit(code: str) -> str:
    """UCUM's spelling as people write it."""
    return _UNITS.get(code, re.sub(r"\{([^{}]*)\}", r"\1", code).replace("10*", "x 10^"))


def date(text: str) -> str:
    """An ISO or HL7 date in words, which no one can take for a dose. Other text is unchanged."""
    if not (found := _DATE.fullmatch(text)):
        return text
    time = f" at {found[4]}:{found[5]}" if found[4] and found[4] + found[5] != "0000" else ""
    return f"{int(found[3])} {_MONTHS.split()[int(found[2]) - 1]} {found[1]}{time}"

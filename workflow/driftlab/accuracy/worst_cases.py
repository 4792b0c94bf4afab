"""A user's table of published worst cases."""

import math

import numpy as np
import pandas as pd

from driftkernels.mathfn import table
from driftkernels.mathfn.formats import FORMATS
from driftlab.maps.tables import read_table
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import PathLike

COLUMNS = {"function": str, "dtype": str, "library": str, "input_hex": str, "error_ulp": float}


def read(path: PathLike | None) -> pd.DataFrame:
    """The rows about built-in functions, each with its `arguments` as an array. No path gives no rows."""
    if path is None:
        return pd.DataFrame(columns=[*COLUMNS, "arguments"]).astype({"error_ulp": float})
    cases = read_table(str(path), COLUMNS)
    cases = cases.assign(function=cases.function.str.lower(), dtype=cases["dtype"].str.lower())
    built_in = cases.function.isin(table.functions())
    if not built_in.all():
        unknown = ", ".join(cases.function[~built_in].unique())
        log.warning("%s: left out what is not a built-in function: %s", path, unknown)
    cases = cases[built_in]
    arguments = [_arguments(f"{path}, line {line}", case) for line, case in cases.iterrows()]
    return cases.assign(arguments=pd.Series(arguments, cases.index, object))


def by_function(cases: pd.DataFrame) -> dict[tuple[str, str], np.ndarray]:
    """The inputs for each function and width, as a batch."""
    return {key: np.stack(list(rows.arguments), axis=1) for key, rows in cases.groupby(["function", "dtype"])}


def _arguments(place: str, case: pd.Series) -> np.ndarray:
    dtype, text = case["dtype"], case.input_hex
    if dtype not in FORMATS:
        raise InputError(f"{place}, column `dtype`: {dtype!r:.60} should be float32 or float64")
    arity = table.functions()[case.function][0].arity
    # A leading apostrophe keeps a minus sign from a spreadsheet, as in our own summary.csv.
    words = text.lstrip("'").replace("\N{MINUS SIGN}", "-").split(";")
    values = [_hex_value(word) for word in words]
    with np.errstate(over="ignore"):
        arguments = np.array(values, dtype)
    if len(words) != arity or arguments.tolist() != values:
        raise InputError(
            f"{place}, column `input_hex`: {text!r:.100} is not an input of {case.function}; write {arity} "
            f"{dtype} value{'s, joined by semicolons,' if arity > 1 else ''} in hexadecimal, "
            "such as -0x1.8p+1"
        )
    return arguments


def _hex_value(word: str) -> float:
    try:
        # Without its exponent, a decimal number or a bit pattern would pass for another value.
        return float.fromhex(word) if "p" in word.lower() else math.nan
    except (ValueError, OverflowError):
        return math.nan

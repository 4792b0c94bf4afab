"""The `accuracy` section, own functions and the table of worst cases, right and wrong."""

import numpy as np
import pytest

from driftkernels import threads
from driftlab.accuracy import tasks, worst_cases
from driftlab.runtime.errors import InputError
from driftlab.study.accuracy import Accuracy
from driftlab.study.mistakes import validated

BARE = {"functions": [], "edge_cases": False, "equal_bits": False, "samples": 500, "mpfr_samples": 100}


def rows_of(settings):
    planned = tasks.planned(Accuracy(**{**BARE, **settings}), {})
    return [row for outcome in tasks.outcomes(planned, "no GPU") for row in outcome.rows]


@pytest.mark.parametrize(
    "section, message",
    [
        ({"functions": ["norm4"]}, "did you mean `norm4d`"),
        ({"types": "float16"}, "float32"),
        ({"range": [2, 1]}, "lower first"),
        ({"samples": 0}, "samples"),
        ({"own": {"exp": {"file": "f.py", "reference": "r", "bound": 1}}}, "built-in"),
        ({"own": {"mine": {"file": "f.py", "bound": 1}}}, "own.mine.reference: this key is missing"),
    ],
)
def test_mistakes_in_the_section(section, message):
    with pytest.raises(InputError, match=message):
        validated(Accuracy, section)


def test_types_range_and_samples_are_obeyed():
    gpu, cpu = rows_of({"functions": "sqrt", "types": "float32", "range": [2, 3], "samples": "1e3"})
    assert (gpu.backend, gpu.verdict, gpu.note) == ("cuda", "not run", "no GPU")
    assert (cpu.dtype, cpu.random_inputs) == ("float32", 1000) and 2 <= float.fromhex(cpu.worst_input) <= 3


def test_the_cpu_can_try_every_value_of_a_range():
    _, cpu = rows_of({"functions": "sqrt", "types": "float32", "range": [1, 1.0625], "exhaustive": "cpu"})
    assert cpu.exhaustive and cpu.inputs == 2**19 + 1


def test_processes_give_the_rows_of_one(monkeypatch):
    settings = {"functions": ["sqrt", "exp"], "types": "float32", "range": [0, 9]}
    alone = rows_of(settings)
    monkeypatch.setattr(tasks, "TASKS_PER_PROCESS", 1)
    with threads.limit(2):
        assert list(map(repr, rows_of(settings))) == list(map(repr, alone))


@pytest.mark.parametrize(
    "code, message",
    [
        ("def mine(x:\n", "SyntaxError.*line 1"),
        ("def mien(x): return x\ndef true(x): return x", "defines no function `mine`; did you mean `mien`"),
        ("def mine(a, b, c, d, e): return a\ndef true(x): return x", "takes 5 arguments"),
        ("from math import sin as mine\ndef true(x): return x", "with `def`"),
        ("def mine(x): return open(x)\ndef true(x): return x", "(?s)mine in float32 on cpu.*open"),
        ("def mine(x): return x\ndef true(x): return y", "f.py, line 2: NameError"),
    ],
)
def test_mistakes_in_an_own_function(tmp_path, code, message):
    (tmp_path / "f.py").write_text(code)
    with pytest.raises(InputError, match=message):
        rows_of({"own": {"mine": {"file": tmp_path / "f.py", "reference": "true", "bound": 1}}})


HEADER = "function,dtype,library,input_hex,error_ulp\n"


def test_worst_cases_as_a_spreadsheet_saves_them(tmp_path, caplog):
    text = "Errors\nFunction;Dtype;Library;Input hex;Error ULP\n"
    text += 'POW;Float32;A;"\'-0x1.8p+1;0X1P-1";2,5\n\nfoo;x;A;0;1\n'
    (tmp_path / "cases.csv").write_text(text)
    cases = worst_cases.read(tmp_path / "cases.csv")
    [(key, batch)] = worst_cases.by_function(cases).items()
    assert (key, batch.dtype, batch.tolist()) == (("pow", "float32"), np.float32, [[-3], [0.5]])
    assert cases.error_ulp.tolist() == [2.5] and "not a built-in function: foo" in caplog.text


@pytest.mark.parametrize(
    "row, message",
    [
        ("sin,half,A,0x1p0,1", "column `dtype`"),
        ("sin,float32,A,1.5,1", "in hexadecimal"),
        ("sin,float32,A,0x1.0000001p0,1", "1 float32 value"),
        ("pow,float64,A,0x1p0,1", "2 float64 values"),
    ],
)
def test_mistakes_in_the_worst_cases(tmp_path, row, message):
    (tmp_path / "cases.csv").write_text(HEADER + row)
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        worst_cases.read(tmp_path / "cases.csv")

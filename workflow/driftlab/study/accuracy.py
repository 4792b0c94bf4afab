"""The `accuracy` section of a study."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from driftlab.study.base import Count, InputFile, Integer, Number, OneOrMore, Section, Seed, listed
from driftlab.study.mistakes import nearest

QUICK = (
    "sqrt",
    "exp",
    "log",
    "norm4d",
    "portable_log2",
    "portable_exp2",
    "portable_sincos_turn",
    "portable_clark_radius",
)
USUAL_WORST_CASES = "reference/cuda_worst_cases.csv"

Width = Literal["float32", "float64"]
Backends = Annotated[list[Literal["cuda", "cpu"]], BeforeValidator(listed)]


def _built_in() -> list[str]:
    from driftkernels.mathfn.table import functions  # it imports numba, so only studies that name one wait

    return list(functions())


def _known(name: str) -> str:
    if name not in ("quick", "all") and name not in _built_in():
        raise ValueError(f"is not a built-in function; {nearest(name, ['quick', 'all', *_built_in()])}")
    return name


def _free(name: str) -> str:
    if name in _built_in():
        raise ValueError("is the name of a built-in function; choose another")
    return name


def _ordered(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError("should be two numbers, the lower first")
    return ends


def _for_both_widths(value: Any) -> Any:
    return value if isinstance(value, dict | Samples) else {"float32": value, "float64": value}


Range = Annotated[list[Number], BeforeValidator(listed), AfterValidator(_ordered)]
SampleCount = Annotated[Count, Field(le=2**40)]
Identifier = Annotated[str, Field(pattern=r"^[^\W\d]\w{0,59}$")]


class Samples(Section):
    """Random inputs for each function, by width. One number stands for both."""

    float32: SampleCount = 2**18
    """For float32 functions."""
    float64: SampleCount = 2**18
    """For float64 functions."""


class OwnFunction(Section):
    """A function of your own, of one to four arguments."""

    file: InputFile
    """The Python file that defines it, relative to the study file."""
    function: Identifier | None = None
    """Its name in that file, if that is not its name here. numba compiles it."""
    reference: Identifier
    """The function in that file that gives the exact value, from and as gmpy2's `mpfr` numbers."""
    wide: Identifier | None = None
    """A float64 function in that file, which lets the device screen float32 results and so try them all."""
    bound: Annotated[Integer, Field(ge=0, le=2**53)]
    """The most whole steps that a result may lie from the correctly rounded one."""
    range: Range | None = None
    """The values of each argument for which the bound holds. The default is all, NaN included."""
    types: OneOrMore[Width] = ["float32", "float64"]
    """The widths that it is written for."""
    backends: Annotated[Backends, Field(min_length=1)] = ["cuda", "cpu"]
    """The back ends that it is written for."""


class Accuracy(Section):
    """Checks of the device's arithmetic."""

    functions: Annotated[list[Annotated[str, AfterValidator(_known)]], BeforeValidator(listed)] = ["quick"]
    """The built-in functions to measure: names, `quick`, `all`, or `[]` for none."""
    own: dict[Annotated[Identifier, AfterValidator(_free)], OwnFunction] = {}
    """Further functions of your own, by name."""
    types: OneOrMore[Width] = ["float32", "float64"]
    """The widths to measure."""
    range: Range | None = None
    """Limits every real argument to this range. The default is each function's whole domain."""
    samples: Annotated[Samples, BeforeValidator(_for_both_widths)] = Samples()
    """Random inputs for each function: one number, or one for each width."""
    cpu_samples: SampleCount = 2**24
    """The most of them on the CPU, and in the comparison of CPU and CUDA."""
    mpfr_samples: Annotated[Count, Field(le=2**30)] = 2**12
    """The most of them where no wider type exists on the device, so that MPFR has to judge each."""
    exhaustive: Backends = ["cuda"]
    """Where one-argument float32 functions get every value. A CPU core needs minutes for each."""
    edge_cases: bool = True
    """Whether to check NaNs, infinities, zeros, subnormals and contraction, with and without fastmath."""
    equal_bits: bool = True
    """Whether to compare the generator and the engine's portable functions between CPU and CUDA."""
    worst_cases: str | None = None
    """A CSV file of published worst cases. The default is reference/cuda_worst_cases.csv, if it exists."""
    seed: Seed = 0
    """Seeds the random inputs."""

"""What the CUDA kernel is built from: access to raw addresses, a warp's scan, and the decoupled look-back."""

from typing import Any

from llvmlite import ir
from numba import int64, types, uint32

from driftkernels.gpu import cuda, extending

ALL_LANES = 0xFFFFFFFF
GLOBAL_MEMORY = 1  # NVVM's address space

# A tile's status is one word, so it needs no fence: the launch's number, a bit that says whether the count
# includes all earlier tiles, and the count. Words of earlier launches read as "not yet", so none is cleared.
COUNT_BITS = 40
INCLUSIVE = 1 << COUNT_BITS
LAUNCH_SHIFT = COUNT_BITS + 1
LAST_LAUNCH = (1 << 63 - LAUNCH_SHIFT) - 1

inlined = cuda.jit(device=True, forceinline=True)


@extending.intrinsic
def load(typing: Any, address: Any, dtype: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(dtype.dtype)
        return builder.load(builder.inttoptr(arguments[0], word.as_pointer(GLOBAL_MEMORY)))

    return dtype.dtype(int64, dtype), build


@extending.intrinsic
def store(typing: Any, address: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(
            arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer(GLOBAL_MEMORY))
        )

    return types.void(int64, value), build


def _ptx(text: str, constraints: str, signature: Any, side_effect: bool = True) -> tuple[Any, Any]:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = ir.VoidType() if constraints[0] != "=" else context.get_value_type(signature.return_type)
        shape = ir.FunctionType(result, [argument.type for argument in arguments])
        value = builder.asm(shape, text, constraints, arguments, side_effect)
        return value if constraints[0] == "=" else None

    return signature, build


@extending.intrinsic
def _peek(typing: Any, address: Any) -> Any:
    return _ptx("ld.relaxed.gpu.global.b64 $0, [$1];", "=l,l", int64(int64))


@extending.intrinsic
def _post(typing: Any, address: Any, word: Any) -> Any:
    return _ptx("st.relaxed.gpu.global.b64 [$0], $1;", "l,l", types.void(int64, int64))


@extending.intrinsic
def funnel(typing: Any, low: Any, high: Any, shift: Any) -> Any:
    """The 32 bits that start `shift` bits into a pair of words."""
    return _ptx("shf.r.wrap.b32 $0, $1, $2, $3;", "=r,r,r,r", uint32(uint32, uint32, uint32), False)


@extending.intrinsic
def from_lane(typing: Any, value: Any, lane: Any) -> Any:
    return _ptx("shfl.sync.idx.b32 $0, $1, $2, 31, -1;", "=r,r,r", uint32(uint32, uint32))


@extending.intrinsic
def scan(typing: Any, value: Any) -> Any:
    """The sum of `value` over this lane and those below it."""
    steps = (f"shfl.sync.up.b32 t|p, $0, {1 << step}, 0, -1; @p add.u32 $0, $0, t;" for step in range(5))
    return _ptx(
        "{ .reg .b32 t; .reg .pred p; mov.b32 $0, $1; " + " ".join(steps) + " }", "=r,r", uint32(uint32)
    )


@inlined
def announce(statuses: int, launch: int, tile: int, count: int) -> None:
    """Publish a tile's own count."""
    _post(statuses + 8 * tile, launch << LAUNCH_SHIFT | count)


@inlined
def look_back(statuses: int, launch: int, tile: int, count: int, lane: int) -> int:
    """The sum of the earlier tiles' counts, by a whole warp (Merrill and Garland 2016). Publishes the new sum."""
    total = 0
    other = tile - 1 - lane
    while True:
        status = INCLUSIVE
        if other >= 0:
            status = _peek(statuses + 8 * other)
            while status >> LAUNCH_SHIFT != launch:
                status = _peek(statuses + 8 * other)
        inclusive = uint32(cuda.ballot_sync(ALL_LANES, status & INCLUSIVE != 0))
        if inclusive & ((1 << lane) - 1) == 0:
            total += status & (INCLUSIVE - 1)
        if inclusive:
            break
        other -= 32
    for step in range(5):
        total += cuda.shfl_xor_sync(ALL_LANES, total, 1 << step)
    if lane == 0:
        announce(statuses, launch, tile, INCLUSIVE | total + count)
    return total

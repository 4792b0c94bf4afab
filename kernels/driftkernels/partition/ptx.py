"""PTX instructions that numba.cuda lacks, or compiles badly because it widens integers to 64 bits.

A global address is an int64, and a shared one an int32.
"""

from typing import Any

from llvmlite import ir
from numba import int32, int64, types, uint32

from driftkernels.gpu import extending

GLOBAL, SHARED = 1, 3  # NVVM's address spaces
ROWS = 4  # of 32 words, which a warp copies at a time
TEST_BIT = ".reg .b32 t; .reg .pred p; and.b32 t, $1, $2; setp.ne.b32 p, t, 0;"


def _assembly(text: str, signature: Any, pure: bool = False) -> tuple[Any, Any]:
    """An intrinsic of `text`, whose operands are its result, if any, and then its arguments."""
    returns = signature.return_type != types.void
    operands = [signature.return_type] * returns + list(signature.args)
    constraints = "=" * returns + ",".join("l" if operand.bitwidth == 64 else "r" for operand in operands)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = context.get_value_type(signature.return_type) if returns else ir.VoidType()
        shape = ir.FunctionType(result, [argument.type for argument in arguments])
        value = builder.asm(shape, f"{{ {text} }}", constraints, arguments, not pure)
        return value if returns else None

    return signature, build


@extending.intrinsic
def load(typing: Any, address: Any, dtype: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(dtype.dtype)
        return builder.load(builder.inttoptr(arguments[0], word.as_pointer(GLOBAL)))

    return dtype.dtype(int64, dtype), build


@extending.intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    return _assembly("prefetch.global.L2 [$0];", types.void(int64))


@extending.intrinsic
def peek(typing: Any, address: Any) -> Any:
    """Load a word that another block may be writing."""
    return _assembly("ld.relaxed.gpu.global.b64 $0, [$1];", int64(int64))


@extending.intrinsic
def post(typing: Any, address: Any, word: Any) -> Any:
    """Store a word that another block may be reading."""
    return _assembly("st.relaxed.gpu.global.b64 [$0], $1;", types.void(int64, int64))


@extending.intrinsic
def shared_address(typing: Any, array: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.ptrtoint(
            builder.addrspacecast(data, data.type.pointee.as_pointer(SHARED)), ir.IntType(32)
        )

    return int32(array), build


@extending.intrinsic
def store_shared(typing: Any, address: Any, word: Any, dtype: Any) -> Any:
    """Store as many of a word's low bits as `dtype` has."""
    bits = dtype.dtype.bitwidth
    signature, build = _assembly(
        f"st.shared.b{bits} [$0], $1;", types.void(int32, int64 if bits == 64 else uint32)
    )
    return types.void(*signature.args, dtype), lambda *given: build(*given[:2], signature, given[3][:2])


@extending.intrinsic
def copy_byte(typing: Any, source: Any, target: Any) -> Any:
    return _assembly(".reg .b32 v; ld.shared.u8 v, [$0]; st.global.u8 [$1], v;", types.void(int32, int64))


def _copy_rows(size: int, shifted: bool = False) -> tuple[Any, Any]:
    """Copies word `index + 32 * row` of a run from shared to global memory, for each row within `words`."""
    loads = [f".reg .pred p<{ROWS}>; .reg .b32 t, from, shift; .reg .b{8 * size} v<{ROWS}>, w<{ROWS}>;"]
    loads += ["and.b32 from, $2, -4; shl.b32 shift, $2, 3;" if shifted else "mov.b32 from, $2;"]
    stores = []
    for row in range(ROWS):
        offset = 32 * row * size
        loads += [f"add.s32 t, $0, {32 * row}; setp.lt.u32 p{row}, t, $1;"]
        loads += [f"@p{row} ld.shared.b{8 * size} v{row}, [from + {offset}];"]
        if shifted:
            loads += [f"@p{row} ld.shared.b32 w{row}, [from + {offset + 4}];"]
            stores += [f"shf.r.wrap.b32 v{row}, v{row}, w{row}, shift;"]
        stores += [f"@p{row} st.global.b{8 * size} [$3 + {offset}], v{row};"]
    return _assembly(" ".join(loads + stores), types.void(int32, int32, int32, int64))


@extending.intrinsic
def copy_rows_of_4(typing: Any, index: Any, words: Any, source: Any, target: Any) -> Any:
    return _copy_rows(4)


@extending.intrinsic
def copy_rows_of_8(typing: Any, index: Any, words: Any, source: Any, target: Any) -> Any:
    return _copy_rows(8)


@extending.intrinsic
def copy_shifted_rows(typing: Any, index: Any, words: Any, source: Any, target: Any) -> Any:
    """Rows of four-byte words whose source is not aligned. It reads up to a word past the run."""
    return _copy_rows(4, shifted=True)


@extending.intrinsic
def bytes_of(typing: Any, word: Any, order: Any) -> Any:
    """A word's bytes, in the order of `order`'s hex digits. The digit 4 gives zero."""
    return _assembly("prmt.b32 $0, $1, 0, $2;", uint32(uint32, uint32), pure=True)


@extending.intrinsic
def choose(typing: Any, mask: Any, bit: Any, if_set: Any, if_clear: Any) -> Any:
    return _assembly(f"{TEST_BIT} selp.b32 $0, $3, $4, p;", int32(uint32, uint32, int32, int32), pure=True)


@extending.intrinsic
def add_if_set(typing: Any, mask: Any, bit: Any, total: Any, amount: Any) -> Any:
    text = f"{TEST_BIT} mov.b32 $0, $3; @p add.s32 $0, $0, $4;"
    return _assembly(text, int32(uint32, uint32, int32, int32), pure=True)


@extending.intrinsic
def from_lane(typing: Any, value: Any, lane: Any) -> Any:
    return _assembly("shfl.sync.idx.b32 $0, $1, $2, 31, -1;", uint32(uint32, uint32))


@extending.intrinsic
def scan(typing: Any, value: Any) -> Any:
    """The sum of `value` over this lane and those below it."""
    steps = (f"shfl.sync.up.b32 t|p, $0, {1 << step}, 0, -1; @p add.u32 $0, $0, t;" for step in range(5))
    return _assembly(" ".join([".reg .b32 t; .reg .pred p; mov.b32 $0, $1;", *steps]), uint32(uint32))


@extending.intrinsic
def unrolled(typing: Any, step: Any, times: Any, state: Any, fixed: Any) -> Any:
    """`for at in range(times): state = step(at, state, fixed)`, with no loop however long `step` is.

    An array stays in registers only if every index into it is a constant.
    """
    if not isinstance(times, types.IntegerLiteral):
        return None
    call = typing.resolve_function_type(step, (int64, state, fixed), {})

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function, value = context.get_function(step, call), arguments[2]
        for at in range(times.literal_value):
            value = function(builder, [context.get_constant(int64, at), value, arguments[3]])
        return value

    return state(step, times, state, fixed), build

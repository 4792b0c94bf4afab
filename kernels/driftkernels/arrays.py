"""Arrays in the memory of either back end: NumPy's for the CPU, and numba.cuda's for the GPU."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from driftkernels import threads
from driftkernels.backend import Backend

WORTH_A_THREAD = 1 << 24  # bytes
PAGE = 4096


def empty(backend: Backend, shape: Any, dtype: Any, order: Literal["C", "F"] = "C") -> Any:
    if backend == "cpu":
        return np.empty(shape, dtype, order)
    from driftkernels.gpu import cuda

    return cuda.device_array(tuple(np.atleast_1d(shape).tolist()), dtype, order=order)


def zeros(backend: Backend, shape: Any, dtype: Any) -> Any:
    if backend == "cpu":
        return np.zeros(shape, dtype)
    from driftkernels.gpu import cuda

    array = empty(backend, shape, dtype)
    if array.size:
        cuda.driver.device_memset(array, 0, array.nbytes)
    return array


def on_backend(backend: Backend, value: Any) -> Any:
    """An array, or a tuple with arrays in it, where a back end's kernels can read it. It may be a copy."""
    if backend == "cpu":
        return on_host(value)
    from driftkernels.gpu import cuda

    if isinstance(value, tuple):
        return _like(value, [on_backend(backend, part) for part in value])
    return cuda.to_device(np.ascontiguousarray(value)) if isinstance(value, np.ndarray) else value


def on_host(value: Any) -> Any:
    """An array, or a tuple with arrays in it, as NumPy's. Only those on the device are copied."""
    if isinstance(value, tuple):
        return _like(value, [on_host(part) for part in value])
    if not is_on_device(value):
        return value
    if value.nbytes < WORTH_A_THREAD:
        return value.copy_to_host()
    # The copy would take several times as long if its one thread had to touch all the new memory too.
    array = np.empty(value.shape, value.dtype)
    pages = array.reshape(-1).view(np.uint8)[::PAGE]
    threads.each(lambda span: pages[span].fill(0), threads.spans(len(pages), WORTH_A_THREAD // PAGE))
    return value.copy_to_host(array)


def is_on_device(value: Any) -> bool:
    return hasattr(value, "copy_to_host")


def _like(original: tuple[Any, ...], parts: list[Any]) -> tuple[Any, ...]:
    return type(original)(*parts) if hasattr(original, "_fields") else tuple(parts)


def end_to_end(parts: Sequence[np.ndarray]) -> np.ndarray:
    """As `np.concatenate` for rows of one type, on the threads: most time goes to touching new memory."""
    # As bytes, since NumPy would copy records field by field.
    sources = [np.ascontiguousarray(part).view(np.uint8) for part in parts]
    if sum(map(len, sources)) < WORTH_A_THREAD:
        return np.concatenate(sources).view(parts[0].dtype)
    whole, copies, at = np.empty(sum(map(len, sources)), np.uint8), [], 0
    for source in sources:
        target, at = whole[at : at + len(source)], at + len(source)
        copies += [(target[span], source[span]) for span in threads.spans(len(source), WORTH_A_THREAD)]
    threads.each(lambda copy: np.copyto(*copy), copies)
    return whole.view(parts[0].dtype)


def bytes_in(value: Any) -> int:
    """Of an array, or of all the arrays in a tuple."""
    return sum(map(bytes_in, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


def free_on_device() -> int:
    """The bytes of the GPU's memory that nothing holds."""
    from driftkernels.gpu import cuda

    context = cuda.current_context()
    context.deallocations.clear()  # numba puts off freeing the arrays that are done with
    return int(context.get_memory_info().free)

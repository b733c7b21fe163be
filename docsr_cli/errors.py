"""Failures that a user can act on. Each carries its exit code."""


class DocsrError(ValueError):
    """An input that cannot be processed. The message gives the cause and the next step."""

    exit_code = 1


class UsageError(DocsrError):
    """Options that are out of range or contradict each other."""

    exit_code = 2


OUT_OF_MEMORY = "memory ran out; use fewer --jobs, a smaller --scale or --dpi, or --method fast"
# OpenCV, onnxruntime, the loader and the threads each have an error type of their own, which only its words explain.
_NO_MEMORY = (
    "insufficient memory",
    "failed to allocate",
    "cannot allocate memory",
    "bad_alloc",
    "bad allocation",
    "failed to map segment",
    "can't start new thread",
)


def ran_out_of_memory(error: BaseException | None) -> bool:
    """Whether that is the cause, however deep."""
    if error is None:
        return False
    says_so = not isinstance(error, DocsrError) and any(words in str(error).lower() for words in _NO_MEMORY)
    earlier = error.__cause__ or error.__context__  # llvmlite hides the loader's error behind one of its own
    cause = None if earlier is error else earlier  # pikepdf raises an error from itself
    return says_so or isinstance(error, MemoryError) or ran_out_of_memory(cause)

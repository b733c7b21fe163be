"""Failures that a user can act on. Each carries its exit code."""


class DocsrError(ValueError):
    """An input that cannot be processed. The message gives the cause and the next step."""

    exit_code = 1


class UsageError(DocsrError):
    """Options that are out of range or contradict each other."""

    exit_code = 2

"""Keeping a pool busy with the tasks of many flows, a few flows at a time.

A flow is a generator. It yields lists of tasks and is sent their values, or has the first failure
thrown into it once none of its tasks is running. What it returns is its result.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from docsr_cli.batch.pool import LocalPool, Pool, Task, WorkerLost
from docsr_cli.errors import DocsrError

Value = TypeVar("Value")
Flow = Generator[list[Task], list[Any], Value]


@dataclass(eq=False)
class _Active:
    """A flow that is waiting for its tasks."""

    flow: Flow[Any]
    values: list[Any] = field(default_factory=list)
    shares: dict[int, float] = field(default_factory=dict)  # how far each begun task has got
    unfinished: int = 0
    failure: DocsrError | None = None
    shown: float = 0.0


@dataclass(eq=False)
class _Ticket:
    owner: _Active
    index: int
    task: Task
    threads: int = 0
    is_retry: bool = False  # it lost its worker once, and now runs with nothing beside it


class Schedule(Generic[Value]):
    """`on_progress` hears the summed finished shares of the flows that are under way."""

    def __init__(self, pool: Pool, on_result: Callable[[Value], None], on_progress: Callable[[float], None]) -> None:
        self._pool, self._on_result, self._on_progress = pool, on_result, on_progress
        self._active: set[_Active] = set()
        self._waiting: deque[_Ticket] = deque()
        self._running: set[_Ticket] = set()

    def run(self, flows: Iterable[Flow[Value]]) -> None:
        upcoming = iter(flows)
        try:
            while True:
                while len(self._waiting) < self._free_cores() and (flow := next(upcoming, None)):
                    active = _Active(flow)
                    self._active.add(active)
                    self._advance(active, None)
                self._dispatch()
                if not self._running:
                    return
                self._finish(*self._pool.collect(self._note_progress))
        except BaseException:
            self._pool.close()  # first, so that nothing writes into the folders that the flows now remove
            for active in self._active:
                active.flow.close()
            raise

    def _free_cores(self) -> int:
        if any(ticket.is_retry for ticket in self._running):
            return 0
        return self._pool.cores() - sum(ticket.threads for ticket in self._running)

    def _dispatch(self) -> None:
        while self._waiting and (free := self._free_cores()) > 0 and not (self._waiting[0].is_retry and self._running):
            sharing = 1 if self._waiting[0].is_retry else len(self._waiting)
            ticket = self._waiting.popleft()
            ticket.threads = max(free // sharing, 1) if isinstance(self._pool, LocalPool) else 1
            self._running.add(ticket)
            self._pool.submit(ticket, ticket.task, ticket.threads)
        if isinstance(self._pool, LocalPool) and self._running and not self._waiting:
            for _ in range(self._free_cores()):
                ticket = min(self._running, key=lambda running: running.threads)
                ticket.threads += 1
                self._pool.widen(ticket, ticket.threads)

    def _finish(self, ticket: _Ticket, result: Any) -> None:
        self._running.remove(ticket)
        owner = ticket.owner
        if isinstance(result, WorkerLost) and not ticket.is_retry and not owner.failure:
            ticket.is_retry = True
            self._waiting.appendleft(ticket)
            return
        owner.values[ticket.index] = result
        owner.unfinished -= 1
        if isinstance(result, DocsrError) and not owner.failure:
            owner.failure = result
            others = deque(waiting for waiting in self._waiting if waiting.owner is not owner)
            owner.unfinished -= len(self._waiting) - len(others)
            self._waiting = others
        if owner.unfinished:
            self._note_progress(ticket, 1.0)
        else:
            self._advance(owner, owner.values)

    def _advance(self, active: _Active, values: Any) -> None:
        try:
            tasks = active.flow.throw(active.failure) if active.failure else active.flow.send(values)
            while not tasks:
                tasks = active.flow.send([])
        except StopIteration as end:
            self._active.remove(active)
            self._on_result(end.value)
            return
        active.values, active.shares, active.unfinished, active.failure = [None] * len(tasks), {}, len(tasks), None
        tickets = [_Ticket(active, index, task) for index, task in enumerate(tasks)]
        if values is not None and len(tickets) == 1 and not (self._waiting and self._waiting[0].is_retry):
            self._waiting.extendleft(tickets)  # finishing a file comes before starting more pages
        else:
            self._waiting.extend(tickets)

    def _note_progress(self, ticket: _Ticket, share: float) -> None:
        owner = ticket.owner
        owner.shares[ticket.index] = share
        owner.shown = max(owner.shown, min(sum(owner.shares.values()) / len(owner.values), 1))
        self._on_progress(sum(active.shown for active in self._active))


def run_one(pool: Pool, task: Task) -> Any:
    """The value of one task."""

    def flow() -> Flow[Any]:
        return (yield [task])[0]

    values: list[Any] = []
    Schedule(pool, values.append, lambda share: None).run([flow()])
    return values[0]

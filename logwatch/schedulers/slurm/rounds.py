"""Lets callers that come together share one piece of work."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")
Spawn = Callable[[Coroutine[Any, Any, None]], object]
"""Starts work that nobody waits for."""


class Rounds(Generic[T, R]):
    """One round runs at a time. Each caller gets the result of a round that began after its call."""

    def __init__(self, work: Callable[[list[T]], Awaitable[R]]) -> None:
        self._work, self._lock = work, asyncio.Lock()
        self._next: tuple[list[T], asyncio.Task[R]] | None = None

    async def join(self, item: T) -> R:
        if self._next is None:
            items: list[T] = []
            self._next = items, asyncio.create_task(self._round(items))
        self._next[0].append(item)
        return await asyncio.shield(self._next[1])

    async def _round(self, items: list[T]) -> R:
        async with self._lock:
            self._next = None
            return await self._work(items)

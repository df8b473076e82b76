"""A cache for what is costly to compile. Unlike `lru_cache`, it makes a thing once however many threads ask at once."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_KEPT = 32


class Shared(Generic[T]):
    def __init__(self, make: Callable[..., T]) -> None:
        self._make = make
        self._slot: Callable[..., tuple[threading.Lock, list[T]]] = lru_cache(MAX_KEPT)(
            lambda *_: (threading.Lock(), [])
        )

    def get(self, *key: Hashable) -> T:
        lock, made = self._slot(*key)
        with lock:
            if not made:
                made.append(self._make(*key))
        return made[0]

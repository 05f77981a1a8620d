"""Runs coroutines that share one lifetime."""

import asyncio
from collections.abc import Coroutine
from typing import Any


async def wait_first_completed[T](*coroutines: Coroutine[Any, Any, T]) -> T:
    """Return the result, or raise the exception, of the first coroutine to finish, and cancel the others."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        # A task's exception refers to this frame, and the cycle would keep video frames until a full collection.
        tasks = task = None  # type: ignore[assignment]

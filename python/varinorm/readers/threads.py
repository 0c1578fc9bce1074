"""Reading in a second thread, so that the next rows are parsed while these are learned."""

import queue
import threading
from collections.abc import Generator, Iterator

FIRST_POLL_SECONDS, POLL_SECONDS = 0.002, 0.05
PATIENCE_SECONDS = 2.0


def read_ahead[T](items: Iterator[T], stop: threading.Event, *pause: T) -> Generator[T]:
    """All the items, and `pause` now and then while there is none.

    Closing this early sets `stop`, at which `items` should soon end."""
    producer = _Producer(items)
    try:
        yield from producer.items(threading.Event(), pause)
    except BaseException:
        stop.set()
        producer.abandon()
        producer.join(PATIENCE_SECONDS)  # Python must not exit while it is in native code
        raise


def read_until[T](stop: threading.Event, items: Iterator[T], *pause: T) -> Iterator[T]:
    """The items until `stop`, even if the next never comes, as from an idle pipe."""
    producer = _Producer(items)
    try:
        yield from producer.items(stop, pause)
    finally:
        producer.abandon()


class _Producer[T](threading.Thread):
    def __init__(self, items: Iterator[T]) -> None:
        super().__init__(daemon=True)
        self._items = items
        self._ready: queue.Queue[tuple[T] | Exception | None] = queue.Queue(maxsize=1)
        self._abandoned = False
        self.start()

    def run(self) -> None:
        try:
            for item in self._items:
                self._send((item,))
                if self._abandoned:
                    return
            self._send(None)
        except Exception as error:
            self._send(error)

    def items(self, stop: threading.Event, pause: tuple[T, ...]) -> Iterator[T]:
        wait = FIRST_POLL_SECONDS
        while not stop.is_set():
            try:
                message = self._ready.get(timeout=wait)
            except queue.Empty:
                wait = POLL_SECONDS
                yield from pause
                continue
            wait = FIRST_POLL_SECONDS
            if message is None:
                return
            if isinstance(message, Exception):
                raise message
            yield message[0]

    def abandon(self) -> None:
        self._abandoned = True
        if self._ready.full():
            self._ready.get()

    def _send(self, message: tuple[T] | Exception | None) -> None:
        if not self._abandoned:
            self._ready.put(message)

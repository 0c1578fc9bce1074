"""A progress bar on standard error, when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    title: str, *, shown: bool = True
) -> Iterator[Callable[[int, float | None, str], None]]:
    """Gives show(rows done, rows expected, status)."""
    if not (shown and sys.stderr.isatty()):
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=None, status="")

        def show(done: int, expected: float | None, status: str) -> None:
            # As a share: a total that changes would restart the estimate of the time left.
            share, total = (done / expected, 1) if expected else (0, None)
            bar.update(task, completed=share, total=total, status=f"{done:,} rows  {status}")

        yield show

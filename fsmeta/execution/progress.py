"""A Rich progress bar with the remaining time. Rich shows nothing in a log file, so a line is logged each minute."""

from time import monotonic
from typing import Self

import rich.progress
from rich.console import Console

_LOG_INTERVAL_SECONDS = 60


def format_duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{max(seconds, 1):.0f} s"


class Progress:
    def __init__(self, label: str, total: float) -> None:
        self._label, self._total, self._computed, self._skipped = label, total, 0.0, 0.0
        self._start_time = self._update_time = monotonic()
        console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = rich.progress.BarColumn(), rich.progress.TextColumn("{task.description}", markup=False)
        self._bar = rich.progress.Progress(
            *columns, console=console, transient=True, disable=not console.is_interactive, refresh_per_second=2
        )
        self._task, self.log_message = self._bar.add_task(label, total=total), console.print

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def skip_work(self, amount: float) -> None:
        """Count reused work without letting it shorten the estimated time, as it would in Rich's own estimate."""
        self._skipped += amount

    def advance(self, amount: float) -> None:
        self._computed += amount
        if monotonic() - self._update_time >= (_LOG_INTERVAL_SECONDS if self._bar.disable else 0.2):
            self._update_time = monotonic()
            completed, elapsed = self._computed + self._skipped, self._update_time - self._start_time
            text = f"{self._label}: {completed / self._total:.0%} in {format_duration(elapsed)}"
            if self._computed:
                text += f", about {format_duration(elapsed * (self._total - completed) / self._computed)} left"
            self._bar.update(self._task, completed=completed, description=text)
            if self._bar.disable:
                self.log_message(text)

"""Progress with the remaining time. Rich shows nothing in a log file, so lines are logged there instead."""

import sys
from collections.abc import Callable
from threading import Event, Thread
from time import monotonic
from typing import Protocol, Self

import rich.progress
from rich.console import Console
from rich.text import Text

_LOG_INTERVAL_SECONDS = 60
_STEP_DELAY_SECONDS, _STEP_INTERVAL_SECONDS, _REFRESH_SECONDS = 2, 15, 0.5


class StepLog(Protocol):
    def __call__(self, step: str, seconds_left: float | None = None, /) -> None:
        """Receive the name of the current step. Without `seconds_left`, the previous estimate still holds."""


def format_duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{max(seconds, 1):.0f} s"


class StepDisplay:
    """Shows steps on standard error: beside a spinner in a terminal, and else as lines once a run is long."""

    def __init__(self) -> None:
        self._step, self._finish_time, self._logged_steps = "Starting", 0.0, set[str]()
        self._start_time = self._log_time = monotonic()
        self._status = Console(stderr=True).status(self._step) if sys.stderr.isatty() else None
        self._is_stopped, self._thread = Event(), Thread(target=self._refresh_until_stopped, daemon=True)

    def __enter__(self) -> Self:
        if self._status:
            self._status.start()
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._is_stopped.set()
        self._thread.join()
        if self._status:
            self._status.stop()

    def log_step(self, step: str, seconds_left: float | None = None) -> None:
        self._step = step
        if seconds_left is not None:
            self._finish_time = monotonic() + seconds_left

    def track_step(self, step: str) -> Callable[[float], None]:
        """Start `step`, and return a callback for its completed fraction. The estimate is for this step alone."""
        start_time = monotonic()
        self.log_step(step, 0)
        return lambda fraction: self.log_step(step, (monotonic() - start_time) * (1 - fraction) / fraction)

    def _refresh_until_stopped(self) -> None:
        while not self._is_stopped.wait(_REFRESH_SECONDS):
            now, step = monotonic(), self._step
            text = step + f", about {format_duration(self._finish_time - now)} left" * (self._finish_time > now)
            is_due = step not in self._logged_steps or now - self._log_time >= _STEP_INTERVAL_SECONDS
            if self._status:
                self._status.update(Text(text))
            elif is_due and now - self._start_time > _STEP_DELAY_SECONDS:
                self._logged_steps.add(step)
                self._log_time = now
                sys.stderr.write(f"{text}...\n")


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

    def add_completed(self, amount: float) -> None:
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

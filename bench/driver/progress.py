"""A line on standard error that shows how a long step is going."""

import sys
import time


class Progress:
    """Rewrites its line on a terminal; elsewhere adds one now and then."""

    def __init__(self, step: str) -> None:
        self._step = step
        self._on_terminal = sys.stderr.isatty()
        self._started = self._shown = time.monotonic()

    def __enter__(self) -> "Progress":
        if self._on_terminal:
            self._show("")
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._show("stopped" if error_type else "done", last=True)

    def update(self, state: str) -> None:
        if time.monotonic() - self._shown > (0.2 if self._on_terminal else 5):
            self._show(state)

    def _show(self, state: str, last: bool = False) -> None:
        self._shown = time.monotonic()
        line = f"{self._step}: {state} ({self._shown - self._started:.0f} s)"
        if self._on_terminal:
            print(f"\r{line}\033[K", end="\n" if last else "", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)

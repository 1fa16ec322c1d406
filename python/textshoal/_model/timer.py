"""Maintenance by the wall clock. The engine owns the schedule by position and event time."""

import time

from textshoal import _core
from textshoal.commands import BeginMaintenance, Command, FinishMaintenance
from textshoal.settings import Settings


class MaintenanceTimer:
    """Suggests the commands that keep a slow or idle live stream refined."""

    def __init__(self, engine: _core.Engine, settings: Settings) -> None:
        self._engine = engine
        self._settings = settings
        self._restart()

    def restart_after_maintenance(self) -> None:
        """Restart the timer if the engine has run maintenance since the last restart."""
        if self._engine.maintenance_count != self._maintenance_count:
            self._restart()

    def get_due_command(self) -> Command | None:
        status = self._engine.get_maintenance_status()
        if status == "ready":
            return FinishMaintenance()
        if self._settings.refine and status == "stale" and time.monotonic() >= self._deadline:
            return BeginMaintenance()
        return None

    def _restart(self) -> None:
        self._maintenance_count = self._engine.maintenance_count
        self._deadline = time.monotonic() + self._settings.upkeep_seconds

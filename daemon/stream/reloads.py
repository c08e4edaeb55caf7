"""The model, inventory and maintenance windows in force, reloaded when their files change."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from gafcast import InputError
from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.muting import MaintenanceWindow
from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.inputs.maintenance import read_maintenance, unknown_places
from gafcast.daemon.inputs.startup import named_model, opened
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.run import StreamSettings
from gafcast.models.model import Model
from gafcast.models.registry import file_of

log = logging.getLogger(__name__)

Change = Callable[[Engine], None]


class _Watch:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._read = self._seen = self._look()

    def due(self, forced: bool) -> bool:
        """A change counts once it has stood between two calls: a half-written file is not read."""
        before, self._seen = self._seen, self._look()
        due = self._path is not None and (forced or before == self._seen != self._read)
        if due:
            self._read = self._seen
        return due

    def expire(self) -> None:
        """It is due again, though it has not changed."""
        self._read = ()

    def _look(self) -> tuple[int, ...] | None:
        try:
            found = self._path.stat() if self._path else None  # a ConfigMap swaps a link's target
        except OSError:
            return None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class Reloads:
    """At start, a bad file raises `InputError`. Later it is refused, and the old one carries on."""

    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings
        self._model_file = _Watch(file_of(settings.model))
        self._shadow_file = _Watch(file_of(settings.shadow) if settings.shadow else None)
        self._windows_file = _Watch(settings.maintenance)
        self._inventory_file = _Watch(settings.inventory)
        self.inventory = self._read_inventory()
        self.model, self.windows = self._read_model(), self._read_windows(())
        self.shadow = self._read_shadow()
        self._refused: set[str] = set()

    @property
    def sound(self) -> bool:
        """Whether what is in force is what the files hold."""
        return not self._refused

    @property
    def slowest(self) -> Model:
        """Of the model and any shadow."""
        models = filter(None, (self.model, self.shadow))
        return max(models, key=lambda one: (one.capabilities.large, not one.capabilities.linear))

    def new_engine(self) -> Engine:
        engine = Engine(self._settings, self.model)
        engine.use_inventory(self.inventory)
        if self.shadow:
            engine.use_shadow(self.shadow)
        engine.mute(self.windows)
        return engine

    def changes(self, forced: bool, stations: Iterable[str] = ()) -> list[Change] | None:
        """What to do to each engine, or None if no file was read. Call it about once a second.

        `stations` are those heard from, which a maintenance window is expected to name.
        """
        files = (
            ("model", self._model_file, self._new_model),
            ("inventory", self._inventory_file, self._new_inventory),
            ("shadow", self._shadow_file, self._new_shadow),
            ("maintenance windows", self._windows_file, partial(self._new_windows, stations)),
        )
        due = [(name, read) for name, watch, read in files if watch.due(forced)]
        changes = []
        for name, read in due:
            try:
                changes += read()
                self._refused.discard(name)
            except InputError as error:
                log.error("Refused to reload the %s; nothing changes. %s", name, error)
                self._refused.add(name)
        return changes if due or forced else None

    def _new_model(self) -> list[Change]:
        model = self._read_model()
        if model.digest == self.model.digest:
            return []
        self.model = model
        log.info("Reloaded the model: %s, %s.", model.name, model.version)
        return [lambda engine: engine.use(model)]

    def _new_inventory(self) -> list[Change]:
        inventory = self._read_inventory()
        if inventory == self.inventory:
            return []
        self.inventory = inventory
        log.info("Reloaded the inventory: %d stations.", len(inventory))
        self._windows_file.expire()  # a window may name a site
        return [lambda engine: engine.use_inventory(inventory)]

    def _read_inventory(self) -> Inventory:
        return read_inventory(self._settings.inventory) if self._settings.inventory else {}

    def _new_shadow(self) -> list[Change]:
        shadow = self._read_shadow()
        if not shadow or not self.shadow or shadow.digest == self.shadow.digest:
            return []
        self.shadow = shadow
        log.info("Reloaded the shadow: %s, %s.", shadow.name, shadow.version)
        return [lambda engine: engine.use_shadow(shadow)]

    def _new_windows(self, stations: Iterable[str]) -> list[Change]:
        windows = self._read_windows(stations)
        if windows == self.windows:
            return []
        self.windows = windows
        log.info("Reloaded %d maintenance windows.", len(windows))
        return [lambda engine: engine.mute(windows)]

    def _read_model(self) -> Model:
        return self._fitting(named_model(self._settings))

    def _read_shadow(self) -> Model | None:
        name = self._settings.shadow
        return self._fitting(opened(name, self._settings)) if name else None

    def _fitting(self, model: Model) -> Model:
        model.check_fits(self._settings.window, milliseconds(self._settings.step))
        return model

    def _read_windows(self, stations: Iterable[str]) -> Sequence[MaintenanceWindow]:
        settings = self._settings
        if not (path := settings.maintenance):
            return []
        inventory = self.inventory
        for note in unknown_places(path, settings.timezone, inventory, stations):
            log.warning("%s, as far as this daemon has heard.", note)
        return read_maintenance(path, settings.timezone, inventory)

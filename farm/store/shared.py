"""`Shared` for the pools of one machine. It is a file of its own, since only the dispatcher touches the store."""

import sqlite3
import threading
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from farm.store.database import connect

_MIGRATIONS = [
    (
        "CREATE TABLE memo (key TEXT PRIMARY KEY, value TEXT NOT NULL, used REAL NOT NULL)",
        "CREATE TABLE counters (key TEXT PRIMARY KEY, value REAL NOT NULL, used REAL NOT NULL)",
    )
]


class FileShared:
    def __init__(self, home: Path) -> None:
        self._path, self._lock = home / "shared.db", threading.Lock()

    @cached_property
    def _database(self) -> sqlite3.Connection:
        return connect(self._path, _MIGRATIONS)

    def _one(self, statement: str, *values: object) -> Any:
        with self._lock:
            rows = self._database.execute(statement, values).fetchall()
        return rows[0][0] if rows else None

    def _upsert(self, table: str, merged: str, key: str, value: object) -> Any:
        update = f"UPDATE SET value = {merged}, used = excluded.used"
        return self._one(
            f"INSERT INTO {table} VALUES (?, ?, ?) ON CONFLICT DO {update} RETURNING value", key, value, time.time()
        )

    def recall(self, key: str) -> str | None:
        value: str | None = self._one("SELECT value FROM memo WHERE key = ?", key)
        return value

    def remember(self, key: str, value: str) -> str:
        return str(self._upsert("memo", "value", key, value))

    def forget(self, key: str) -> None:
        self._one("DELETE FROM memo WHERE key = ?", key)

    def add(self, counter: str, amount: float) -> float:
        return float(self._upsert("counters", "value + excluded.value", counter, amount))

    def raise_to(self, counter: str, least: float) -> float:
        return float(self._upsert("counters", "max(value, excluded.value)", counter, least))

    def forget_before(self, moment: float) -> None:
        for table in ("memo", "counters"):
            self._one(f"DELETE FROM {table} WHERE used < ?", moment)

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()

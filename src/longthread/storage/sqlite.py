"""LangGraph's SQLite checkpointer and store, in two files that only their owner can read.

The sync classes run in a thread. A cancelled run then cannot leave a transaction open, as it can
with the async ones, and lock out other processes.
"""

import json
import sqlite3
import zlib
from collections.abc import AsyncIterator, Generator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import Op, Result
from langgraph.store.sqlite import SqliteStore

from longthread.archive.chapters import FORMAT
from longthread.errors import SetupError
from longthread.runtime.pool import in_storage_thread
from longthread.storage.upkeep import Upkeep

_PAGES_REWRITTEN_AT_ONCE = 4000  # 64 MB. A larger file would hold up every other thread.

# Words that every checkpoint has. This is part of the stored format: never change it.
_DICTIONARY = (
    b"## Facts ## Decisions ## Action items ## Deadlines ## People and things The user "
    b"input_tokens output_tokens total_tokens finish_reason model_name model_provider "
    b"langchain_core.messages.human HumanMessage langchain_core.messages.ai AIMessage content "
    b"additional_kwargs created_at response_metadata invalid_tool_calls usage_metadata lc_run-- "
    b"model_validate_json channel_values channel_versions versions_seen updated_channels "
    b"__input__ __start__ branch:to:recall branch:to:respond branch:to:summarize branch:to:verify "
    b"branch:to:commit import_only summarize_now summary_error turn_count trigger chapter draft "
    b"quiet_until settings prompt_tokens instructions recent recalled question budget speaker "
    b"assistant 00000000000000000000000000000000"
)


class _Compressed(JsonPlusSerializer):
    """This checkpointer writes the whole state at every step, and most of it is repetition."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        kind, data = super().dumps_typed(obj)
        if len(data) < 100:
            return kind, data
        packer = zlib.compressobj(zdict=_DICTIONARY)
        return f"{kind}+zlib", packer.compress(data) + packer.flush()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, packed, _ = data[0].partition("+zlib")
        raw = zlib.decompressobj(zdict=_DICTIONARY).decompress(data[1]) if packed else data[1]
        return super().loads_typed((kind, raw))


def _connect(path: Path, **options: Any) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)  # SQLite gives its -wal and -shm files the same mode
    connection: sqlite3.Connection = sqlite3.connect(
        path, timeout=60, check_same_thread=False, **options
    )
    [version] = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        connection.close()
        raise SetupError(f"{path} is in format {version}, which needs a newer Longthread.")
    connection.executescript(
        "PRAGMA page_size=16384; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON;"
        + ("" if version else f"PRAGMA user_version={FORMAT};")
    )
    return connection


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise SetupError(
            f"Cannot use the data folder: {error}. Check its free space, and LONGTHREAD_HOME."
        ) from None


class _File:
    conn: sqlite3.Connection
    lock: Any
    _rewrite_on_close = False

    def _rewrite(self) -> None:
        with suppress(sqlite3.OperationalError):  # a full disk must not prevent a deletion
            self.conn.execute("VACUUM")

    def scrub(self) -> None:
        """Deleted text lingers in the log, and in pages that its row was once moved out of."""
        with self.lock, _explained():
            [pages] = self.conn.execute("PRAGMA page_count").fetchone()
            self._rewrite_on_close = pages > _PAGES_REWRITTEN_AT_ONCE
            if not self._rewrite_on_close:
                self._rewrite()
            self.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close_file(self) -> None:
        with self.lock:
            if self._rewrite_on_close:
                self._rewrite()
                self.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            self.conn.close()


class Store(_File, SqliteStore):
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with _explained():
            return super().batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await in_storage_thread(self.batch, ops)


class Saver(Upkeep, _File, SqliteSaver):
    def __init__(self, home: Path) -> None:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.lock_folder = home / "locks"
        self.lock_folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self.lock_folder / "setup", mode=0o600):
            super().__init__(_connect(home / "checkpoints.sqlite"), serde=_Compressed())
            self.store: Store = Store(_connect(home / "store.sqlite", isolation_level=None))
            self.setup()
            self.store.setup()

    @contextmanager
    def cursor(self, transaction: bool = True) -> Generator[sqlite3.Cursor, None, None]:
        with _explained(), super().cursor(transaction) as cursor:
            yield cursor

    def close(self) -> None:
        self.close_file()
        self.store.close_file()

    def get_next_version(self, current: str | None, channel: None) -> str:
        """Without the usual random suffix, which matters only where checkpoints share values."""
        return super().get_next_version(current, channel).partition(".")[0]

    async def aget_tuple(self, *args: Any, **kwargs: Any) -> Any:
        return await in_storage_thread(self.get_tuple, *args, **kwargs)

    async def aput(self, *args: Any, **kwargs: Any) -> Any:
        return await in_storage_thread(self.put, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await in_storage_thread(self.put_writes, *args, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        for item in await in_storage_thread(lambda: list(self.list(*args, **kwargs))):
            yield item

    def _delete(self, which: str, parameters: Sequence[str]) -> None:
        keys = "thread_id, checkpoint_ns, checkpoint_id"
        with self.cursor() as cursor:
            rows = f"SELECT {keys} FROM checkpoints AS c WHERE {which}"
            cursor.execute(f"DELETE FROM writes WHERE ({keys}) IN ({rows})", parameters)
            cursor.execute(f"DELETE FROM checkpoints AS c WHERE {which}", parameters)

    async def delete_checkpoints(self, thread_id: str) -> None:
        await in_storage_thread(self.delete_thread, thread_id)
        await in_storage_thread(self.scrub)

    async def keep_latest(self, thread_id: str) -> None:
        latest = (
            "SELECT max(checkpoint_id) FROM checkpoints "
            "WHERE thread_id = c.thread_id AND checkpoint_ns = c.checkpoint_ns"
        )
        which = f"thread_id = ? AND checkpoint_id < ({latest})"
        await in_storage_thread(self._delete, which, [thread_id])

    async def adelete_for_runs(self, run_ids: Iterable[str]) -> None:
        which = (
            "json_extract(CAST(metadata AS TEXT), '$.run_id') IN (SELECT value FROM json_each(?))"
        )
        await in_storage_thread(self._delete, which, [json.dumps([*map(str, run_ids)])])


@asynccontextmanager
async def connect(home: Path) -> AsyncIterator[Saver]:
    try:
        saver = await in_storage_thread(Saver, home)
    except (OSError, sqlite3.Error) as error:
        raise SetupError(
            f"Cannot open the data in {home}: {error}. Check LONGTHREAD_HOME."
        ) from error
    try:
        yield saver
    finally:
        await in_storage_thread(saver.close)

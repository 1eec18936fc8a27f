"""Relays messages between a campaign and its stations, which are processes on the workers of a Dask cluster.

The campaign (src/cluster/cluster_pool.cpp) decides everything, and what it says to a station is opaque here.
This runs as `__main__`, so Dask sends the workers' functions by value and their Python need not have Jostle.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import uuid
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import IO, Any

import dask
import distributed

CHANNEL_DESCRIPTOR = 3
CONNECT_SECONDS = 15
POLL_SECONDS = 1.0
# A worker ends the stations of a campaign that it has not heard from for this long.
LEASE_SECONDS = float(os.environ.get("JOSTLE_LEASE_SECONDS", 120))
# A worker whose stations each fail this often in a row is left alone.
MOST_FAILURES = 10
# Of the bundles that are on their way at once.
MOST_BYTES_IN_FLIGHT = 1 << 29


def read_parts(stream: IO[bytes]) -> list[bytes]:
    """One frame, as in src/process/channel.hpp."""

    def read(size: int) -> bytes:
        if len(data := stream.read(size)) < size:
            raise EOFError("its process ended")
        return data

    (count,) = struct.unpack("<Q", read(8))
    return [read(length) for length in struct.unpack(f"<{count}Q", read(8 * count))]


def to_frame(parts: list[bytes]) -> bytes:
    return struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts)) + b"".join(parts)


def open_station(worker: Any, name: str, program: str, arguments: list[str]) -> None:
    beside_python = os.path.join(os.path.dirname(sys.executable), "jostle")
    places = (
        [os.environ["JOSTLE_PROGRAM"]]
        if "JOSTLE_PROGRAM" in os.environ
        else [program, "jostle", beside_python]
    )
    found = next(filter(None, map(shutil.which, places)), None)
    if found is None:
        raise FileNotFoundError("it has no `jostle` on its PATH or in JOSTLE_PROGRAM")
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen([found, "station", *arguments], stdin=theirs.fileno())
    vars(worker).setdefault("jostle_stations", {})[name] = ours
    vars(worker).setdefault("jostle_leases", {})[name] = time.monotonic()
    threading.Thread(target=watch_station, args=(worker, name, process), daemon=True).start()


def watch_station(worker: Any, name: str, process: subprocess.Popen[bytes]) -> None:
    leases = vars(worker)["jostle_leases"]
    while process.poll() is None:
        time.sleep(LEASE_SECONDS / 24)
        if time.monotonic() - leases[name] > LEASE_SECONDS:
            close_stations(name, worker)
    close_stations(name, worker)
    del leases[name]


def renew_leases(prefix: str, dask_worker: Any) -> None:
    leases = vars(dask_worker).get("jostle_leases", {})
    leases.update({name: time.monotonic() for name in list(leases) if name.startswith(prefix)})


def exchange(name: str, request: bytes, start: tuple[str, list[str]] | None) -> bytes:
    """The task: one request to a station, which it may first start, and the reply."""
    worker = distributed.get_worker()
    if start:
        open_station(worker, name, *start)
    channel = vars(worker)["jostle_stations"][name]
    channel.sendall(request)
    with channel.makefile("rb") as stream:
        return to_frame(read_parts(stream))


def close_stations(prefix: str, dask_worker: Any) -> None:
    stations = vars(dask_worker).get("jostle_stations", {})
    for name in [name for name in list(stations) if name.startswith(prefix)]:
        with contextlib.suppress(OSError), stations.pop(name) as channel:
            channel.shutdown(socket.SHUT_RDWR)


def temporary_security(folder: str) -> distributed.Security:
    """Loopback is open to every user of the machine. Only those who can read the folder get in with this."""
    key, certificate = os.path.join(folder, "key.pem"), os.path.join(folder, "certificate.pem")
    # `Security.temporary` does the same, but needs the package `cryptography`.
    openssl = os.path.join(os.path.dirname(sys.executable), "openssl")
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "3650"]
    names = ["-subj", "/CN=jostle", "-keyout", key, "-out", certificate]
    subprocess.run([openssl, "req", "-x509", "-config", os.devnull, *kind, *names], check=True)
    files = {
        f"tls_{role}_{part}": file
        for role in ("client", "scheduler", "worker")
        for part, file in (("key", key), ("cert", certificate))
    }
    return distributed.Security(require_encryption=True, tls_ca_file=certificate, **files)


class WithoutHttp(distributed.WorkerPlugin):  # type: ignore[misc]
    """Dask opens an HTTP port that TLS does not cover, even with no route and no dashboard."""

    def setup(self, worker: Any) -> None:
        worker.http_server.stop()


@dataclass
class Station:
    worker: str
    threads: int
    task: Any = None
    # The first reply says that it has started, and the later ones end rounds of work.
    replies: int = 0


class Relay:
    def __init__(self) -> None:
        self.channel = socket.socket(fileno=CHANNEL_DESCRIPTOR)
        self.channel.set_inheritable(False)
        # What the campaign says, and the tasks that have ended. Reading on a thread of its own means that
        # neither side can block the other by writing.
        self.events: queue.SimpleQueue[tuple[dict[str, Any], Any]] = queue.SimpleQueue()
        self.stream = self.channel.makefile("rb")
        self.plan = json.loads(read_parts(self.stream)[0])
        threading.Thread(target=self.listen, daemon=True).start()
        self.prefix = f"jostle-{uuid.uuid4().hex}-"
        self.ranks = itertools.count(self.plan["first_rank"])
        self.task_numbers = itertools.count()
        self.first_request = b""
        self.stations: dict[int, Station] = {}
        self.threads: dict[str, int] = {}
        self.failures: defaultdict[str, float] = defaultdict(float)
        self.next_renewal = 0.0
        self.status: dict[str, int] = {}

    def listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                header, *blobs = read_parts(self.stream)
                self.events.put((json.loads(header), blobs[0] if blobs else b""))
        if self.plan["address"] == "local":
            os.killpg(0, signal.SIGKILL)
        self.events.put(({"message": "Disconnect"}, b""))

    def tell(self, message: str, *blobs: bytes, **fields: object) -> None:
        header = {"message": message, "cpu_seconds": time.process_time(), **fields}
        with contextlib.suppress(OSError):
            self.channel.sendall(to_frame([json.dumps(header).encode(), *blobs]))

    def connect(self) -> Any:
        # Dask would keep the last thousand messages of each connection, with the cases in them.
        dask.config.set({"distributed.admin.low-level-log-length": 10})
        address = self.plan["address"]
        if address != "local":
            # A file that lies in the current folder under an address's name must not stand in for it.
            is_file = not re.search(r"://|^[^/]*:\d+$", address) and os.path.isfile(address)
            return distributed.Client(
                **{"scheduler_file" if is_file else "address": address}, timeout=CONNECT_SECONDS
            )
        dask.config.set(
            {
                "temporary-directory": self.plan["folder"],
                # Dask's watch on itself would take several percent of the cores.
                "distributed.admin.tick.interval": "1s",
                "distributed.admin.system-monitor.interval": "10s",
                "distributed.scheduler.active-memory-manager.start": False,
                "distributed.scheduler.work-stealing": False,
                "distributed.worker.memory.monitor-interval": "10s",
                "distributed.worker.profile.enabled": False,
                "distributed.scheduler.http.routes": [],
                "distributed.worker.http.routes": [],
            }
        )
        cluster = distributed.LocalCluster(
            n_workers=self.plan["jobs"],
            threads_per_worker=1,
            host="127.0.0.1",
            security=temporary_security(self.plan["folder"]),
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address=None,
            memory_limit=0,
        )
        cluster.loop.add_callback(cluster.scheduler.http_server.stop)
        client = distributed.Client(cluster)
        client.register_plugin(WithoutHttp())
        return client

    def submit(self, rank: int, request: bytes, start: tuple[str, list[str]] | None = None) -> None:
        station, name = self.stations[rank], f"{self.prefix}{rank}-"
        key = f"{self.prefix}{next(self.task_numbers)}"
        station.task = self.client.submit(exchange, name, request, start, key=key, workers=[station.worker])
        self.client.loop.add_callback(self.await_reply, rank, station.task)

    async def await_reply(self, rank: int, task: Any) -> None:
        """On the client's own loop, so that a slow worker holds up no other."""
        try:
            self.events.put(({"message": "TaskDone", "rank": rank}, await task))
        except BaseException as error:
            self.events.put(({"message": "TaskFailed", "rank": rank}, str(error) or type(error).__name__))

    def stations_on(self, worker: str) -> int:
        return 1 if self.plan["shares_threads"] else self.threads.get(worker, 1)

    def stop(self, rank: int) -> None:
        station = self.stations.pop(rank)
        self.failures[station.worker] += 1 / self.stations_on(station.worker)
        if station.worker in self.threads:
            # Without waiting, since the worker may be going too.
            self.client.loop.add_callback(
                self.client.run,
                close_stations,
                f"{self.prefix}{rank}-",
                workers=[station.worker],
                on_error="ignore",
            )
        if station.task is not None:
            station.task.cancel()

    def lose(self, rank: int, why: str) -> None:
        self.tell("StationLost", rank=rank, worker=self.stations[rank].worker, why=why)
        self.stop(rank)

    def poll_workers(self) -> None:
        """Drops the stations of workers that have gone, and fills those that are free."""
        self.threads = self.client.nthreads()
        for rank, station in list(self.stations.items()):
            if station.worker not in self.threads:
                self.lose(rank, "the worker has gone")
        for worker in self.failures.keys() - self.threads.keys():
            del self.failures[worker]
        if time.monotonic() >= self.next_renewal:
            self.next_renewal = time.monotonic() + LEASE_SECONDS / 4
            self.client.loop.add_callback(self.client.run, renew_leases, self.prefix, on_error="ignore")
        usable = [worker for worker in self.threads if self.failures[worker] < MOST_FAILURES]
        taken = Counter(station.worker for station in self.stations.values())
        starting = sum(station.replies == 0 for station in self.stations.values())
        free = self.plan["jobs"] - sum(station.threads for station in self.stations.values())
        for worker in usable:
            for _ in range(self.stations_on(worker) - taken[worker]):
                threads = min(self.threads[worker] // self.stations_on(worker), free)
                if threads > 0 and starting * len(self.first_request) < MOST_BYTES_IN_FLIGHT:
                    self.stations[rank := next(self.ranks)] = Station(worker, threads)
                    self.submit(rank, self.first_request, (self.plan["program"], [str(rank), str(threads)]))
                    starting, free = starting + 1, free - threads
        status = {"workers": len(self.threads), "usable": len(usable), "starting": starting}
        if status != self.status:
            self.status = status
            self.tell("ClusterStatus", **status)

    def handle(self, event: dict[str, Any], data: Any) -> bool:
        """Returns whether the stations have changed."""
        kind = event["message"]
        if kind == "StartStations":
            self.first_request = data
            return True
        rank = event["rank"]
        if (station := self.stations.get(rank)) is None:
            return False
        if kind == "Envelope":
            if station.replies > 1 and self.failures[station.worker] < MOST_FAILURES:
                self.failures[station.worker] = 0
            self.submit(rank, data)
            return False
        if kind == "TaskDone":
            self.tell("Envelope", data, rank=rank, worker=station.worker)
            station.replies, station.task = station.replies + 1, None
            return station.replies == 1
        if kind == "TaskFailed":
            self.lose(rank, data)
        else:
            self.stop(rank)
            self.failures[station.worker] += MOST_FAILURES if event["for_good"] else 0
        return True

    def serve(self) -> None:
        self.client = self.connect()
        try:
            next_poll = 0.0
            while True:
                with contextlib.suppress(queue.Empty):
                    patience = max(next_poll - time.monotonic(), 0) if self.first_request else None
                    event, data = self.events.get(timeout=patience)
                    if event["message"] == "Disconnect":
                        return
                    if self.handle(event, data):
                        next_poll = min(next_poll, time.monotonic() + 0.1)
                if self.first_request and time.monotonic() >= next_poll:
                    self.poll_workers()
                    next_poll = time.monotonic() + POLL_SECONDS
        finally:
            with contextlib.suppress(Exception):
                self.client.run(close_stations, self.prefix, on_error="ignore")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    relay = Relay()
    try:
        relay.serve()
    except Exception as error:
        relay.tell("RelayError", text=str(error) or type(error).__name__)
        while relay.events.get()[0]["message"] != "Disconnect":
            pass
    os._exit(0)

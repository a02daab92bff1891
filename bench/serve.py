"""`forgeonce serve` under a steady stream of webhooks, against the simulated GitHub. All on loopback; Linux.

python bench/serve.py [EVENTS [MERGE_REQUESTS]]
"""

import asyncio
import json
import multiprocessing
import random
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from pathlib import Path

from harness.deliveries import delivery, sign
from harness.github import make_world
from harness.served import Served, eventually, open_pull
from measure import row, table

RATE = 500
# GitHub's pull request payloads are about 25 KB, mostly URLs.
PADDING = {f"link_{n}_url": f"https://api.github.com/repos/acme/shop/things/{n}{{/id}}" for n in range(330)}


def wire(site, pull):
    headers, body = delivery(site, pull.repo, number=pull.number)
    body = json.dumps({**json.loads(body), **PADDING}).encode()
    headers |= {**sign(site.kind, body), "Host": "server", "Content-Length": len(body), "Connection": "close"}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /webhook HTTP/1.1\r\n{lines}\r\n".encode() + body


def send(address, requests, events):
    """Seconds to each 202, on a new connection, from when it was due: a stall cannot slow the stream."""

    async def one(request, due):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(request)
        answer = await reader.read()
        writer.close()
        assert answer.startswith(b"HTTP/1.1 202"), answer
        delays.append(time.perf_counter() - due)

    async def stream():
        start = time.perf_counter()
        async with asyncio.timeout(events / RATE + 60), asyncio.TaskGroup() as group:
            for n in range(events):
                await asyncio.sleep((due := start + n / RATE) - time.perf_counter())
                group.create_task(one(requests[n % len(requests)], due))

    delays = []
    asyncio.run(stream())
    return sorted(delays)


def megabytes(server, field):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def main(events=50_000, count=1000):
    with (
        tempfile.TemporaryDirectory() as folder,
        make_world(Path(folder)) as world,
        Served(world, folder, "--sweep-interval", "3600") as server,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as sender,
    ):
        server.settle()  # No other sweep follows, so a lost delivery would show.
        pulls = []
        for n in range(count):
            pulls.append(open_pull(world, beside=pulls[-1] if n % 10 else None))
        requests = [wire(world.site, pull) for pull in random.Random(1).sample(pulls, count)]

        start, resident, converged = time.perf_counter(), [], None
        sending = sender.submit(send, server.address, requests, events)
        while not wait([sending], 1).done:
            world.front.log.clear()
            resident.append(megabytes(server, "VmRSS"))
            if not converged and server.metrics()["runs_total:verified"] >= count:
                converged = time.perf_counter() - start
        eventually(lambda: not server.metrics()["queue_depth"], 600)
        metrics, delays = server.settle().metrics(), sending.result()
        converged = converged or time.perf_counter() - start
        right = sum(len(pull.comments()) == 3 for pull in pulls)

        table("Measure", "Result", "Goal")
        row(f"Deliveries acknowledged, at {RATE} a second", f"{len(delays):,}", f"{events:,}")
        row("Acknowledgement, median", f"{delays[len(delays) // 2] * 1000:.1f} ms", "")
        row("Acknowledgement, p99", f"{delays[len(delays) * 99 // 100] * 1000:.1f} ms", "under 50 ms")
        row("Merge requests with exactly their two threads and summary", f"{right:,}", f"{count:,}")
        row(f"Time to the first {count:,} verified runs", f"{converged:.0f} s", "")
        row("Runs that verified", int(metrics["runs_total:verified"]), int(metrics["run_seconds_count"]))
        quarters = (resident[len(resident) * n // 4 - 1] for n in (1, 2, 3, 4))
        row("Memory after each quarter", ", ".join(f"{size:.0f}" for size in quarters) + " MB", "flat")
        row("Memory, peak", f"{megabytes(server, 'VmHWM'):.0f} MB", "under 150 MB")
        row("Server's CPU time", f"{metrics['process_cpu_seconds_total']:.0f} s", "")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

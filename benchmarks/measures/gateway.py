"""What the gateway adds to the first streamed byte: idle, and beside 200 streams that are flowing."""

import asyncio
import multiprocessing
import statistics
import threading
import time
from contextlib import AsyncExitStack, contextmanager
from types import SimpleNamespace

import aiohttp

from benchmarks.harness import Row, memory_mb
from tests.support.gateway import model_seat, request
from tests.support.provider import Provider, Reply
from tests.support.stack import running_stack

STREAMS = 200
BUDGETS = {"no limits": {}, "with budgets": {"organization_daily_output_tokens": 10**9}}


def _serve(pipe):
    def script(call):
        return Reply("Yes", hold=threading.Event(), chatters=True) if call.body.get("user") else Reply("Yes")

    with Provider(script) as provider:
        pipe.send(provider.model())
        pipe.recv()


@contextmanager
def _provider_apart():
    """In a process of its own, so that it does not share an interpreter with the timing."""
    processes = multiprocessing.get_context("fork")
    ours, theirs = processes.Pipe()
    process = processes.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    model = ours.recv()
    try:
        yield SimpleNamespace(url=model["base_url"], model=lambda api, **settings: model | settings)
    finally:
        ours.send("stop")
        process.join()


async def _first_byte(session, url):
    began = time.perf_counter()
    async with session.post(f"{url}/chat/completions", json=request(stream=True), raise_for_status=True) as response:
        await response.content.readany()
        took = (time.perf_counter() - began) * 1000
        await response.read()
    await asyncio.sleep(0.005)
    return took


async def _drain(response):
    async for _ in response.content.iter_any():
        pass


async def _added(stack, seat, direct_url, streams, repeats):
    """The milliseconds that each call took beyond the median direct one, and the API's memory."""
    url, headers = seat.turn["gateway_url"] + "/v1", {"x-api-key": seat.turn["gateway_key"]}
    async with AsyncExitStack() as held:
        session = aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0))
        await held.enter_async_context(session)
        readers = []
        for _ in range(streams):
            call = session.post(f"{url}/chat/completions", json=request(stream=True, user="a"), raise_for_status=True)
            readers.append(asyncio.create_task(_drain(await held.enter_async_context(call))))
            held.callback(readers[-1].cancel)
        pairs = [(await _first_byte(session, url), await _first_byte(session, direct_url)) for _ in range(20 + repeats)]
        assert not any(reader.done() for reader in readers), "a stream ended"
        through, direct = zip(*pairs[20:], strict=True)
        return [each - statistics.median(direct) for each in through], memory_mb(stack.api.pid)


def measure(bench):
    with _provider_apart() as provider, running_stack(bench.services) as stack:
        for streams in (0, STREAMS):
            for name, budgets in BUDGETS.items():
                seat = model_seat(stack, provider, budgets=budgets)
                added, memory = asyncio.run(_added(stack, seat, provider.url, streams, bench.repeats(300)))
                beside = f", beside {streams} streams of 10 events a second" if streams else ""
                yield Row(f"Added by the gateway to the first streamed byte, {name}{beside}", added, goal="5 ms")
        yield Row(f"Memory of the API with {STREAMS} open streams", [memory], unit="MB")

import asyncio

from logwatch.schedulers.slurm.rounds import Rounds


async def test_callers_that_come_during_a_round_share_the_next():
    begun, go = asyncio.Event(), asyncio.Event()

    async def work(items):
        begun.set()
        await go.wait()
        return sum(items)

    rounds = Rounds(work)
    first = asyncio.create_task(rounds.join(1))
    await begun.wait()
    others = asyncio.gather(rounds.join(10), rounds.join(100))
    go.set()
    assert (await first, await others) == (1, [110, 110])

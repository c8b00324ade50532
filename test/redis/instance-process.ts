// One instance in a process of its own. It takes the Redis URL, its rules and its time-out as arguments, and orders as messages.
import { Sentinel } from 'nestjs-sentinel/core';
import { redisStore } from 'nestjs-sentinel/redis';

const sentinel = new Sentinel({
  cluster: redisStore(process.argv[2]!, { timeoutMs: Number(process.argv[4]) }),
});
sentinel.loadRules(JSON.parse(process.argv[3]!));

/** The time just before an admitted call was made and just after it was decided, on a clock that all processes share. */
function call(): Promise<number[][]> {
  const now = () => Number(process.hrtime.bigint()) / 1e6;
  const madeAt = now();
  return sentinel.run('r', () => [[madeAt, now()]]).catch(() => []);
}

async function burst(calls: number): Promise<number[][]> {
  return (await Promise.all(Array.from({ length: calls }, call))).flat();
}

const orders = {
  burst,
  async flood(ms: number) {
    const passed = [];
    for (
      const endsAt = Date.now() + ms;
      Date.now() < endsAt;
      await new Promise((resolve) => setTimeout(resolve, 2))
    ) {
      passed.push(...(await burst(20)));
    }
    return passed;
  },
  hold: () => new Promise((resolve) => sentinel.run('r', () => new Promise(() => resolve(true)))),
  close: () => sentinel.close().then(() => true),
};

process.on('message', async ([order, argument]: [keyof typeof orders, number]) => {
  process.send!(await orders[order](argument));
});
void sentinel.cluster!.ready().then(() => process.send!('ready'));

import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { connect } from 'steadywire';

/** @type {(n: number) => number} */
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

if (isMainThread) {
  const mq = await connect(process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)');
  await mq.consume(
    'fibonacci',
    async (message) => {
      const thread = new Worker(new URL(import.meta.url), { workerData: message.json() });
      const [result] = await once(thread, 'message', { signal: message.signal }).finally(() => thread.terminate());
      await message.reply(result);
    },
    { concurrency: availableParallelism(), handlerTimeout: 600_000 },
  );
  console.log((await mq.request('fibonacci', 32)).text());
  await mq.close();
} else {
  parentPort?.postMessage(fibonacci(workerData));
}

// Works on the queue "thumbnails" until Ctrl-C, SIGTERM or the end of a minute. It finishes the jobs that it has
// started, and the others stay on the broker.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'steadywire';

const url = process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)';
const mq = await connect(url, { timeout: 10_000 });
const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM'), sleep(60_000, [], { ref: false })]);
mq.on('error', (error) => console.error(error));

await mq.consume(
  'thumbnails',
  async (message) => {
    console.log(`Started ${message.id}`);
    await sleep(500);
    console.log(`Finished ${message.id}`);
  },
  { concurrency: 4 },
);

await stopped;
await mq.close({ timeout: 10_000 });
console.log(`Stopped after ${mq.status.counters.acknowledged} jobs`);

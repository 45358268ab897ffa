import { readFileSync } from 'node:fs';
import type { Message } from 'steadywire';
import { built } from '../built.ts';
import { DELAY, type Job, PREFETCH } from '../job.ts';
import { type Connection, propertiesOf } from './driver.ts';

export default async function open(job: Job): Promise<Connection> {
  const mq = await built.connect(job.url, {
    groupCommit: job.groupCommit,
    ...(job.trust && { tls: { ca: readFileSync(job.trust) } }),
  });
  const destination = `${job.topic ? 'topic' : 'queue'}://${job.destination}`;
  const options = { persistent: job.persistent, ...(job.properties > 0 && { properties: propertiesOf(job) }) };
  const delayed = { ...options, delay: DELAY };
  const read = (message: Message): unknown => [message[job.body](), job.properties > 0 && message.properties];
  return {
    send: (body, done, isDelayed) => void mq.send(destination, body, isDelayed ? delayed : options).then(done),
    async consume(name, onMessage) {
      await mq.consume(name, (message) => {
        read(message);
        onMessage();
      });
    },
    transact: (body, count) =>
      mq.transaction(async (tx) => {
        for (let index = 0; index < count; index++) await tx.send(destination, body, options);
      }),
    forward: () =>
      new Promise((resolve, reject) => {
        let left = job.count;
        mq.consumeBatch(
          destination,
          async (messages, tx) => {
            for (const message of messages) await tx.send(`${destination}.out`, message);
            left -= messages.length;
            if (left === 0) resolve();
          },
          { size: job.window, ack: 'transacted' },
        ).catch(reject);
      }),
    async respond() {
      // Each handler waits for its reply's confirmation, where the other clients' handlers go straight on.
      const concurrency = job.work === 'burst' ? PREFETCH : 2;
      await mq.consume(destination, (request) => request.reply(request.bytes()), { concurrency });
    },
    request: (body) => mq.request(destination, body, options),
    close: () => mq.close(),
  };
}

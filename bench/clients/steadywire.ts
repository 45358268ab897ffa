import { readFileSync } from 'node:fs';
import type { Message } from 'steadywire';
import { built } from '../built.ts';
import type { Job } from '../job.ts';
import { type Connection, propertiesOf } from './driver.ts';

export default async function open(job: Job): Promise<Connection> {
  const mq = await built.connect(job.url, job.trust ? { tls: { ca: readFileSync(job.trust) } } : {});
  const destination = `${job.topic ? 'topic' : 'queue'}://${job.destination}`;
  const options = { persistent: job.persistent, ...(job.properties > 0 && { properties: propertiesOf(job) }) };
  const read = (message: Message): unknown => [message[job.body](), job.properties > 0 && message.properties];
  return {
    send: (body, done) => void mq.send(destination, body, options).then(done),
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
    async respond() {
      await mq.consume(destination, (request) => request.reply(request.bytes()), { concurrency: 2 });
    },
    request: (body) => mq.request(destination, body, options),
    close: () => mq.close(),
  };
}

import { promisify } from 'node:util';
import stompit from 'stompit';
import type { Job } from '../job.ts';
import type { Connection } from './driver.ts';
import { type Headers, openSocket, overStomp } from './stomp.ts';

/** ActiveMQ makes a BytesMessage of a frame that states its length. */
function withLength(headers: Headers, body: Buffer | string): Headers {
  return typeof body === 'string' ? { ...headers } : { ...headers, 'content-length': String(body.length) };
}

export default async function open(job: Job): Promise<Connection> {
  const client = new stompit.Client(openSocket(job));
  await promisify(client.connect).call(client, { host: '/' });
  return overStomp(job, {
    send: (headers, body, onReceipt) => client.send(withLength(headers, body), { onReceipt }).end(body),
    subscribe(headers, onMessage) {
      client.subscribe(headers, (error: Error | null, message: NodeJS.ReadableStream & { headers: Headers }) => {
        if (error) return;
        const chunks: Buffer[] = [];
        message.on('data', (chunk: Buffer) => chunks.push(chunk));
        message.on('end', () => {
          const body = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
          onMessage(message.headers, job.body === 'bytes' ? body : body.toString());
          client.ack(message);
        });
      });
    },
    transact(headers, body, count) {
      const transaction = client.begin();
      for (let index = 0; index < count; index++) transaction.send(withLength(headers, body)).end(body);
      return new Promise((onReceipt) => transaction.commit({ onReceipt }));
    },
    close: () => new Promise((resolve) => client.disconnect(() => resolve())),
  });
}

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import rhea, { type Delivery, type EventContext } from 'rhea';
import { type Job, PREFETCH } from '../job.ts';
import { type Connection, propertiesOf } from './driver.ts';

const notMeasured = (): Promise<never> => Promise.reject(new Error('The rhea driver only sends and consumes'));

export default async function open(job: Job): Promise<Connection> {
  const [host, port] = job.url.split(':');
  // Classic insists on SASL, which rhea starts only for a user name. With no password, it is ANONYMOUS.
  const address = {
    host: host as string,
    port: Number(port),
    username: 'anonymous',
    tcp_no_delay: true,
    reconnect: false,
  };
  const connection = rhea
    .create_container()
    .connect(job.trust ? { ...address, transport: 'tls', ca: readFileSync(job.trust) } : address);
  connection.on('disconnected', ({ error }: EventContext) => {
    if (error) throw error;
  });
  const sender = connection.open_sender(job.topic ? `topic://${job.destination}` : job.destination);
  await once(sender, 'sendable');

  const pending = new Map<Delivery | undefined, () => void>();
  sender.on('accepted', ({ delivery }: EventContext) => {
    const done = pending.get(delivery);
    pending.delete(delivery);
    done?.();
  });
  const headers = { durable: job.persistent, ...(job.properties > 0 && { application_properties: propertiesOf(job) }) };
  return {
    send(body, done) {
      pending.set(
        sender.send({ ...headers, body: Buffer.isBuffer(body) ? rhea.message.data_section(body) : body }),
        done,
      );
    },
    async consume(source, onMessage) {
      const receiver = connection.open_receiver({ source, credit_window: PREFETCH, autoaccept: false });
      receiver.on('message', ({ delivery }: EventContext) => {
        onMessage();
        delivery?.accept();
      });
      await once(receiver, 'receiver_open');
    },
    transact: notMeasured,
    respond: notMeasured,
    request: notMeasured,
    async close() {
      connection.close();
      await once(connection, 'connection_close');
    },
  };
}

// A durable subscription collects a topic's messages while its subscriber is away.
import { connect } from 'steadywire';

const url = process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)';
const [topic, clientId, durable] = ['topic://invoices', 'accounting', 'all-invoices'];

// The first visit creates the subscription. Closing keeps it.
const firstVisit = await connect(url, { clientId, timeout: 10_000 });
await firstVisit.messages(topic, { durable }).ready;
await firstVisit.close();

await using publisher = await connect(url, { timeout: 10_000 });
await publisher.sendAll(topic, ['invoice 1', 'invoice 2']);

// The same client id and name find it again.
await using subscriber = await connect(url, { clientId, timeout: 10_000 });
for await (const message of subscriber.messages(topic, { durable })) {
  console.log(`Caught up on ${message.text()}`);
  await message.ack();
  if (message.text() === 'invoice 2') break;
}
await subscriber.unsubscribe(durable);

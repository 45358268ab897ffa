import { connect, SendError } from 'steadywire';
import { startPair } from 'steadywire/testing';

const pair = await startPair();
const mq = await connect(pair.uri); // failover:(tcp://…,tcp://…)
mq.on('interrupted', () => console.log('Connection lost'));
mq.on('resumed', () => console.log('Reconnected'));

await mq.send('orders', 'tea');
const outage = new Promise((resolve) => mq.once('interrupted', resolve));
await Promise.all([outage, ...pair.members.map((broker) => broker.kill())]);

const waiting = mq.send('orders', 'milk'); // waits out the outage
try {
  await mq.send('orders', 'jam', { timeout: 100 }); // gives up
} catch (error) {
  if (!(error instanceof SendError)) throw error;
  console.log(`jam: ${error.code}, ${error.outcome}`);
}

await pair.members[1]?.start();
await waiting;
for await (const order of mq.browse('orders')) console.log(`Stored: ${order.text()}`);
await mq.close();
await pair.close();

// Streams numbered messages through a pair of brokers, kills the one in use, and counts what arrives.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'steadywire';
import { startPair } from 'steadywire/testing';

const TOTAL = 20_000;
const BURST = 200;
const PATIENCE = 30_000;

await using pair = await startPair();
console.log(`Two brokers share one store: ${pair.members.map(({ uri }) => uri).join(' and ')}`);

// Without group commit, each message would wait for a disk sync of its own.
await using producer = await connect(pair.uri, { groupCommit: true });
await using consumer = await connect(pair.uri);

let killedAt: number | undefined;
let switches = 0;
for (const [role, client] of Object.entries({ producer, consumer })) {
  client.on('resumed', ({ uri }) => {
    switches++;
    const delay = killedAt === undefined ? '' : `, ${Math.round(performance.now() - killedAt)} ms after the kill`;
    console.log(`The ${role} switched to ${pair.memberAt(uri).name} at ${uri}${delay}`);
  });
}

const arrivals = new Uint32Array(TOTAL + 1);
const receiving = await consumer.consume('numbers', (message) => {
  if (message.text() === 'end') return void receiving.close();
  const number = Number(message.text());
  arrivals[number] = (arrivals[number] ?? 0) + 1;
});

async function* numbers(): AsyncGenerator<string> {
  const victim = pair.memberAt(producer.status.uri);
  console.log(`Streaming ${TOTAL} numbered messages through ${victim.name} at ${victim.uri}`);
  for (let number = 1; number <= TOTAL; number++) {
    yield String(number);
    if (number === TOTAL / 2) {
      console.log(`Killing ${victim.name} (SIGKILL) with ${producer.status.unconfirmed} sends unconfirmed`);
      killedAt = performance.now();
      void victim.kill();
    }
    if (number % BURST === 0) await sleep(10);
  }
}

const { count: sent } = await producer.sendAll('numbers', numbers(), { timeout: PATIENCE });
// A queue keeps its order, so whatever has not come before this marker is lost.
await producer.send('numbers', 'end', { timeout: PATIENCE });
await Promise.race([receiving.closed, sleep(PATIENCE, undefined, { ref: false })]);

const received = arrivals.reduce((sum, count) => sum + count, 0);
const distinct = arrivals.filter((count) => count > 0).length;
const lost = sent - distinct;
console.log(`sent ${sent}, received ${received}, lost ${lost}, doubled ${received - distinct}`);
if (lost > 0 || switches === 0) process.exitCode = 1;

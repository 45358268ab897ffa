// A function as Lambda runs it: one client outside the handler. Each line of stdin is an invocation.
import { createInterface } from 'node:readline';
import { createClient } from 'steadywire';

const mq = createClient(process.env.MQ_URL);

async function main() {
  for await (const event of createInterface({ input: process.stdin })) {
    await mq.send('events', event);
    console.log(`sent ${event}`);
  }
  await mq.close();
}

void main();

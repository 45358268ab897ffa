import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'steadywire';
import { consumeEmails } from './emails.mjs';

const { MQ_URL = 'failover:(tcp://127.0.0.1:61616)', MQ_USER, MQ_PASSWORD } = process.env;
const { HOST = '127.0.0.1', PORT = 8080 } = process.env;

// createClient returns at once, so the health checks answer while the broker is down.
const mq = createClient(MQ_URL, { username: MQ_USER, password: MQ_PASSWORD });

const health = createServer((request, response) => {
  const { state, consumers } = mq.status;
  const alive = state !== 'closed' && consumers.every((consumer) => consumer.state !== 'ended');
  const ok = request.url === '/ready' ? alive && state === 'connected' : alive;
  response.writeHead(ok ? 200 : 503).end(state);
}).listen(Number(PORT), HOST);

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => mq.close({ timeout: 25_000 }));
mq.on('closed', (cause) => {
  health.close();
  if (cause) process.exitCode = 1; // the client gave up
});

try {
  await consumeEmails(mq, async (to, signal) => {
    console.log(`Sending to ${to}`);
    await sleep(500, undefined, { signal }); // your work goes here
    console.log(`Sent to ${to}`);
    return 'sent';
  });
} catch (error) {
  // A shutdown before the first connection also rejects the call.
  if (!['closing', 'closed'].includes(mq.status.state)) throw error;
}

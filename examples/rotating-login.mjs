import { readFile } from 'node:fs/promises';
import { connect } from 'steadywire';

const { MQ_URL = 'failover:(tcp://127.0.0.1:61616)', MQ_SECRET = 'login.json' } = process.env;

const mq = await connect(MQ_URL, {
  // Called at each login. The file holds { "username": "…", "password": "…" }.
  credentials: async () => JSON.parse(await readFile(MQ_SECRET, 'utf8')),
  timeout: 120_000,
});
await mq.send('orders', { sku: 7 }, { timeout: 120_000 }); // long enough for a takeover
console.log('Confirmed');
await mq.close();

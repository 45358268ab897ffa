import { createClient } from 'steadywire';

const { MQ_URL = 'failover:(tcp://127.0.0.1:61616)', MQ_USER, MQ_PASSWORD } = process.env;
const mq = createClient(MQ_URL, { username: MQ_USER, password: MQ_PASSWORD });

/** @param {{ body: string }} event */
export async function handler(event) {
  const { id } = await mq.send('orders', event.body, { timeout: 10_000 });
  return { statusCode: 202, body: id };
}

// A service and its caller. Either could as well be a JMS program.
import { connect } from 'steadywire';
import * as z from 'zod';

const url = process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)';
const Order = z.object({ sku: z.string(), quantity: z.number() });
const Quote = z.object({ total: z.number() });

await using service = await connect(url, { timeout: 10_000 });
await service.consume('pricing', async (request) => {
  const { quantity } = request.json(Order);
  await request.reply({ total: quantity * 2.5 });
});

await using caller = await connect(url, { timeout: 10_000 });
// With a ttl, the service is spared a request whose caller has stopped waiting.
const reply = await caller.request('pricing', { sku: 'tea', quantity: 4 }, { timeout: 20_000, ttl: 20_000 });
console.log(`The total is ${reply.json(Quote).total}`);

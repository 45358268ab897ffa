import { connect } from 'steadywire';

const mq = await connect(process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)');

await mq.send('/queue/drinks', 'coffee', { properties: { region: 'us' } });
await mq.send('/queue/drinks', 'tea', { properties: { region: 'eu' } });

await mq.consume(
  '/queue/drinks',
  async (message) => {
    console.log(message.text());
    await mq.close();
  },
  { selector: "region = 'eu'" },
);

import { connect } from 'steadywire';

const mq = await connect(process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)', {
  username: process.env.MQ_USER,
  password: process.env.MQ_PASSWORD,
  timeout: 10_000, // without this, connect waits for a broker for ever
});

await mq.send('greetings', { hello: 'world' }); // resolves once the broker has stored it

await mq.consume('greetings', async (message) => {
  console.log(message.json());
  await mq.close(); // an open client keeps the process alive
});

// Publishes prices as MapMessages on a topic per stock. The broker picks out those that the subscriber wants.
import { connect, java, selector } from 'steadywire';

const url = process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)';
await using mq = await connect(url, { timeout: 10_000 });

const watched = ['ACME', 'INITECH'];
const rises = mq.messages('topic://STOCKS.*', { selector: selector`symbol IN ${watched} AND up = ${true}` });
await rises.ready;

const ticks = [
  { symbol: 'ACME', price: 101, up: true },
  { symbol: 'GLOBEX', price: 55.5, up: true },
  { symbol: 'ACME', price: 99.25, up: false },
  { symbol: 'INITECH', price: 12.75, up: true },
];
for (const { symbol, price, up } of ticks) {
  // A whole price would go as an int, on which Java's getDouble throws.
  const quote = new Map([['price', java.double(price)]]);
  // Selectors see properties, never the body.
  await mq.send(`topic://STOCKS.${symbol}`, quote, { persistent: false, properties: { symbol, up } });
}

for await (const message of rises) {
  const { symbol } = message.properties;
  console.log(`${symbol} rose to ${message.map().get('price')}`);
  await message.ack();
  if (symbol === 'INITECH') break;
}

import { connect } from 'steadywire';

const mq = await connect(process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)');
mq.on('error', () => console.log('Rolled back'));
await mq.sendAll('payments', ['tea', 'milk', 'jam']);

let hasFailed = false;
await mq.consume(
  'payments',
  async (payment, tx) => {
    await tx.send('receipts', `Paid for ${payment.text()}`);
    if (payment.text() === 'milk' && !hasFailed) {
      hasFailed = true;
      throw new Error('a passing fault'); // rolls back the receipt too
    }
  },
  { ack: 'transacted' },
);

const receipts = [];
for await (const receipt of mq.messages('receipts')) {
  await receipt.ack();
  if (receipts.push(receipt.text()) === 3) break;
}
console.log(receipts.join('\n'));
await mq.close();

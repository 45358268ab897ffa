import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from 'steadywire';
import { startPair } from 'steadywire/testing';
import { consumeEmails } from './emails.mjs';

test('a job is tried again after an error, and when the server is busy', { timeout: 30_000 }, async (t) => {
  const mq = await connect('vm://retries'); // a broker in this process
  t.after(() => mq.close());
  await mq.send('emails', { to: 'ada@example.com' });

  let tries = 0;
  await consumeEmails(mq, async (to) => {
    if (++tries === 1) throw new Error('the mail server is down');
    if (tries === 2) return 'busy';
    await mq.send('outbox', to);
    return 'sent';
  });

  assert.equal((await mq.receive('outbox'))?.text(), 'ada@example.com');
  assert.equal(tries, 3);
});

test('a bad address is dead-lettered, even after a failover', { timeout: 30_000 }, async (t) => {
  const pair = await startPair(); // two broker processes on one store
  const mq = await connect(pair.uri);
  t.after(() => mq.close().then(() => pair.close()));
  await mq.send('emails', { to: 'nobody' });

  await pair.failOver();
  await consumeEmails(mq, async () => 'sent');

  const letter = await mq.receive('ActiveMQ.DLQ');
  assert.match(String(letter?.properties.dlqDeliveryFailureCause), /no such address/);
});

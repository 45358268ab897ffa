import { join } from 'node:path';
import { expect, it } from 'vitest';
import {
  compileJava,
  describeWithActiveMq,
  numbers,
  owned,
  ROOT,
  runJava,
  runNode,
  sharedActiveMq,
} from '../support/vitest.ts';
import { drain, open } from './helpers.ts';

describeWithActiveMq('the examples', () => {
  const broker = sharedActiveMq({ persistent: false });
  const env = () => ({ MQ_URL: `failover:(${broker.uri})`, HOST: '127.0.0.1', PORT: '0' });
  const run = (file) => owned(runNode(`examples/${file}`, [], { env: env(), built: file.endsWith('.mjs') }));

  it.each([
    ['stock-prices.ts', ['ACME rose to 101', 'INITECH rose to 12.75']],
    ['durable-subscriber.ts', ['Caught up on invoice 1', 'Caught up on invoice 2']],
    ['request-reply.ts', ['The total is 10']],
    ['getting-started.mjs', ["{ hello: 'world' }"]],
    ['pipeline.mjs', ['Rolled back', 'Paid for tea', 'Paid for milk', 'Paid for jam']],
    ['migrating.mjs', ['tea']],
  ])('%s prints its result and ends', async (file, lines) => {
    expect(await run(file).exited).toMatchObject({ code: 0, lines, stderr: '' });
  });

  it('the job queue takes what Java sends', async () => {
    const classes = compileJava(join(ROOT, 'examples/job-queue/JobSender.java'));
    expect(await owned(runJava('JobSender', [], { classes, env: env() })).exited).toMatchObject({ code: 0 });
    const { code, lines } = await run('job-queue/worker.ts').exited;
    const expected = numbers(10).map((index) => `${index % 2 ? 'Deleting' : 'Suspending'} job ${index + 1}`);
    expect([code, lines.toSorted()]).toEqual([0, expected.toSorted()]);
  });

  it('the worker service finishes what it has started, and leaves the rest', async () => {
    const mq = await open(broker);
    await mq.sendAll(
      'emails',
      numbers(100).map((number) => ({ to: `${number}@example.com` })),
    );
    const worker = run('worker/main.mjs');
    await worker.waitForLine(/^Sending/);
    const { code, lines, stderr } = await worker.kill('SIGTERM');
    const count = (word) => lines.filter((line) => line.startsWith(word)).length;
    const started = count('Sending');
    expect([code, stderr, count('Sent')]).toEqual([0, '', started]);
    expect(await drain(mq, 'emails', ({ redelivered }) => redelivered)).toEqual(Array(100 - started).fill(false));
  });
});

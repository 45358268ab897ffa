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
  const env = () => ({ MQ_URL: `failover:(${broker.uri})` });
  const run = (file) => owned(runNode(`examples/${file}`, [], { env: env() }));

  it.each([
    ['stock-prices.ts', ['ACME rose to 101', 'INITECH rose to 12.75']],
    ['durable-subscriber.ts', ['Caught up on invoice 1', 'Caught up on invoice 2']],
    ['request-reply.ts', ['The total is 10']],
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

  it('the graceful worker finishes what it has started, and leaves the rest', async () => {
    const mq = await open(broker);
    await mq.sendAll('thumbnails', numbers(100));
    const worker = run('graceful-worker.ts');
    await worker.waitForLine(/^Started/);
    const { code, lines } = await worker.kill('SIGTERM');
    const count = (word) => lines.filter((line) => line.startsWith(word)).length;
    const started = count('Started');
    expect([code, count('Finished'), lines.at(-1)]).toEqual([0, started, `Stopped after ${started} jobs`]);
    expect(await drain(mq, 'thumbnails', ({ redelivered }) => redelivered)).toEqual(Array(100 - started).fill(false));
  });
});

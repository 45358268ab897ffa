import { expect, it } from 'vitest';
import { owned, runNode, uniqueName } from '../support/vitest.ts';
import { drain, open } from './helpers.ts';

const CONCURRENCY = 64;
const MIB = 1024 * 1024;

function* bodies(size) {
  for (let number = 0; number < size; number++) yield String(number).padEnd(256);
}

export function backlogCases(broker, size) {
  it('hold a flat heap, share the work, and get past a message that one holds', {
    timeout: 60_000 + 3 * size,
  }, async () => {
    const [mq, queue] = [await open(broker, 'jms.groupCommit=true'), uniqueName()];
    await mq.sendAll(queue, bodies(size));
    const args = [`failover:(${broker.uri})`, queue, String(size), String(CONCURRENCY)];
    const { lines, stderr } = await owned(
      runNode('test/client/backlog-worker.ts', args, { nodeFlags: ['--expose-gc'] }),
    ).exited;
    expect(stderr.match(/^.*(Warning|Error).*$/gm)).toEqual([
      expect.stringContaining('1 of its handlers still running'),
    ]);
    const { consumers, heapBytes, handledOnce } = JSON.parse(lines[0]);
    if (process.env.BACKLOG_SIZE)
      console.log('MiB at each tenth:', heapBytes.map((bytes) => (bytes / MIB).toFixed(1)).join(' '));

    expect(handledOnce).toBe(size - 1);
    for (const { handled, mostAtOnce } of consumers) {
      expect(handled).toBeGreaterThan(size / 10);
      expect(mostAtOnce).toBe(CONCURRENCY);
    }
    // By the second sample, the bounded record of handled messages is full.
    expect(Math.max(...heapBytes.slice(2)) - heapBytes[1]).toBeLessThan(4 * MIB);
    expect(await drain(mq, queue, (message) => Number(message.text()))).toEqual([0]);
  });
}

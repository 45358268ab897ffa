import { describe, expect, it } from 'vitest';
import { SendQueue } from '../src/index.ts';
import { pending, useFakeClock } from './fixtures.ts';
import { connected, elapse } from './scripted-peer.ts';

useFakeClock();

describe('a send with no response', () => {
  const isReal = ({ kind, transactionId }) => kind === 'Message' && !transactionId;

  it.each([
    ['is resent if its queue has room', isReal, { writings: 2, dryRuns: 2 }],
    ['waits while its queue is full', ({ kind }) => kind === 'Message', { writings: 1, dryRuns: 1 }],
    ['waits while the broker responds to nothing', () => true, { writings: 1, dryRuns: 0 }],
  ])('%s', async (_, isHeld, expected) => {
    const [{ transport, peer }, queue] = [await connected(), new SendQueue()];
    peer.script = (command) => (isHeld(command) ? 'hold' : undefined);
    transport.takeFrom(queue);
    queue.add(pending(1, { persistent: false }));
    for (let second = 0; second < 7; second++) await elapse(1000);

    const writings = peer.received.filter(isReal).length;
    expect({ writings, dryRuns: peer.all('Message').length - writings }).toEqual(expected);
  });
});

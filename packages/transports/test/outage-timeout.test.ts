import { describe, expect, it, vi } from 'vitest';
import { startOutageTimeout } from '../src/failover/outage-timeout.ts';
import { SendQueue } from '../src/index.ts';
import { LOST, pending, takeAll, useFakeClock } from './fixtures.ts';
import { elapse, stackOf } from './scripted-peer.ts';

useFakeClock();

describe('the outage timeout', () => {
  it('counts from the loss, or from a later send, with one timer', () => {
    const [queue, failures] = [new SendQueue(), []];
    const add = (name) =>
      queue.add(
        pending(1, { destination: { kind: 'queue', name } }, ({ code, outcome }) =>
          failures.push([performance.now(), code, outcome]),
        ),
      );
    add('a');
    takeAll(queue);
    vi.advanceTimersByTime(5000);
    queue.detach(LOST);
    startOutageTimeout(queue, 1000);
    for (const [wait, name] of [
      [300, 'a'],
      [100, 'b'],
      [4000, 'a'],
    ]) {
      vi.advanceTimersByTime(wait);
      add(name);
    }
    expect(vi.getTimerCount()).toBe(1);
    vi.advanceTimersByTime(2000);
    expect(failures).toEqual([
      [6000, 'TIMEOUT', 'unknown'],
      [6300, 'TIMEOUT', 'not-sent'],
      [6400, 'TIMEOUT', 'not-sent'],
      [10_400, 'TIMEOUT', 'not-sent'],
    ]);
  });

  it('gives up nothing once it is stopped', () => {
    const [queue, send] = [new SendQueue(), pending(1)];
    queue.add(send);
    startOutageTimeout(queue, 1000)();
    vi.advanceTimersByTime(5000);
    expect(send.state).toBe('waiting');
  });

  it('leaves no timer if the listener of a send stops it', () => {
    const queue = new SendQueue();
    queue.add(pending(1, {}, startOutageTimeout(queue, 1000)));
    vi.advanceTimersByTime(1000);
    expect([queue.count, vi.getTimerCount()]).toEqual([0, 0]);
  });

  it('does not start afresh when a nested failover gives up', async () => {
    const inner = 'failover:(pipe://a)?maxReconnectAttempts=2&initialReconnectDelay=600&useExponentialBackOff=false';
    const { transport, peer } = stackOf(`failover:(${inner})?timeout=2000`);
    const [queue, send] = [new SendQueue(), pending(1)];
    transport.takeFrom(queue);
    await transport.connect();
    peer.isDown = true;
    peer.drop();
    await elapse(0);
    queue.add(send);
    for (const wait of [900, 900, 200]) await elapse(wait);
    expect(send.outcomes).toEqual(['not-sent']);
  });
});

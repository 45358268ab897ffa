import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { SendQueue } from '../src/index.ts';
import {
  ATTEMPT,
  CLOSED,
  FULL,
  LOST,
  numberOf,
  pending,
  STORE_FAILED,
  TIMEOUT,
  takeAll,
  useFakeClock,
} from './fixtures.ts';

const to = (name, bytes = 0) => ({ destination: { kind: 'queue', name }, bytes });

useFakeClock();

describe('SendQueue', () => {
  const step = fc.record({
    action: fc.constantFrom(...'add add add take take take stall confirm refuse cancel rewind reconnect'.split(' ')),
    key: fc.constantFrom('a', 'b', 'c'),
    pick: fc.nat(1000),
  });

  it('agrees with a plain list, whatever is taken, settled, rewound or detached', () => {
    const property = fc.property(fc.array(step, { maxLength: 120, size: 'max' }), (steps) => {
      const [queue, all, stalled] = [new SendQueue(), [], new Set()];
      const open = (key) => all.filter((entry) => !entry.outcome && (!key || entry.send.key === key));
      const rewind = (key) => {
        for (const entry of open(key)) entry.isInFlight = false;
        if (key) stalled.delete(key);
        else stalled.clear();
      };
      queue.attach(() => {});

      for (const { action, key, pick } of steps) {
        const destination = [...queue.destinations].find((each) => each.key === key);
        const among = (entries) => entries[pick % entries.length];
        const [inFlight, any] = [among(open(key).filter((entry) => entry.isInFlight)), among(open(key))];
        const oldestWaiting = open(key).find((entry) => !entry.isInFlight);
        if (action === 'add') {
          all.push({ send: pending(all.length, to(key, pick)), size: 1024 + pick, writes: 0 });
          queue.add(all.at(-1).send);
        } else if (action === 'take' && oldestWaiting) {
          destination.next.markSent(ATTEMPT);
          destination.advance();
          oldestWaiting.isInFlight = true;
          oldestWaiting.writes++;
        } else if (action === 'stall' && oldestWaiting) {
          queue.ready.delete(destination);
          stalled.add(key);
        } else if (action === 'confirm' && inFlight) {
          inFlight.send.confirm();
          inFlight.outcome = 'confirmed';
          queue.wake(key);
          stalled.delete(key);
        } else if (action === 'refuse' && inFlight) {
          inFlight.send.fail('refused', FULL);
          inFlight.outcome = inFlight.writes > 1 ? 'unknown' : 'refused';
        } else if (action === 'cancel' && any) {
          any.send.giveUp(TIMEOUT);
          any.outcome = any.writes > 0 ? 'unknown' : 'not-sent';
          if (any === oldestWaiting) stalled.delete(key);
        } else if (action === 'rewind') {
          queue.rewind(key, LOST);
          rewind(key);
        } else if (action === 'reconnect') {
          queue.detach(LOST);
          queue.attach(() => {});
          rewind();
        }

        const actual = [...queue.destinations].map((each) => ({
          key: each.key,
          inFlight: [...each.inFlight()].map(({ message }) => numberOf(message)),
          next: each.next && numberOf(each.next.message),
          isOverlooked: each.next !== undefined && !queue.ready.has(each) && !stalled.has(each.key),
        }));
        const expected = [...new Set(open().map(({ send }) => send.key))].map((each) => {
          const next = open(each).find((entry) => !entry.isInFlight);
          const inFlight = open(each).flatMap((entry) => (entry.isInFlight ? all.indexOf(entry) : []));
          return { key: each, inFlight, next: next && all.indexOf(next), isOverlooked: false };
        });
        const byKey = (a, b) => a.key.localeCompare(b.key);
        expect([actual.sort(byKey), queue.count, queue.bytes]).toEqual([
          expected.sort(byKey),
          open().length,
          open().reduce((sum, { size }) => sum + size, 0),
        ]);
      }

      queue.clear(CLOSED);
      expect(all.map(({ send }) => send.outcomes)).toEqual(
        all.map(({ outcome, writes }) => [outcome ?? (writes > 0 ? 'unknown' : 'not-sent')]),
      );
      expect([queue.count, queue.bytes, queue.ready.size, [...queue.destinations]]).toEqual([0, 0, 0, []]);
    });
    fc.assert(property, { seed: 1, numRuns: 150 });
  });

  it('calls its taker only while attached', () => {
    const [queue, onReady] = [new SendQueue(), vi.fn()];
    queue.attach(onReady);
    queue.add(pending(1, to('a')));
    queue.detach(LOST);
    queue.add(pending(2, to('b')));
    expect([onReady.mock.calls.length, queue.isAttached]).toEqual([2, false]);
  });

  it('offers resends first, the destination that was sent to last before the others', () => {
    const queue = new SendQueue();
    for (const name of ['early', 'late']) {
      vi.advanceTimersByTime(1);
      queue.add(pending(1, to(name)));
    }
    takeAll(queue);
    queue.add(pending(1, to('fresh')));
    queue.detach(LOST);
    queue.attach(() => {});
    expect([...queue.ready].map(({ key }) => key)).toEqual(['late', 'early', 'fresh']);
  });
});

describe('OversizeSendGuard', () => {
  it.each([
    ['larger than any confirmed', { confirmed: 0, bytes: 5000, cause: LOST }, 6],
    ['of a size that was once confirmed', { confirmed: 5000, bytes: 5000, cause: LOST }, 20],
    ['that makes the broker fail, however small', { confirmed: 5000, bytes: 1, cause: STORE_FAILED }, 6],
    ['too small for any frame limit', { confirmed: 0, bytes: 1024, cause: LOST }, undefined],
    ['whose connections are closed on purpose', { confirmed: 0, bytes: 5000, cause: CLOSED }, undefined],
  ])('judges a send %s', (_, { confirmed, bytes, cause }, lastConnection) => {
    const queue = new SendQueue();
    queue.add(pending(1, { bytes: confirmed }));
    takeAll(queue)[0].confirm();
    const [small, large] = [pending(2), pending(3, { bytes })];
    for (const send of [small, large]) queue.add(send);
    let connections = 0;
    for (; !large.isSettled && connections < 100; connections++) {
      takeAll(queue);
      queue.detach(cause);
    }
    expect([connections, large.outcomes]).toEqual(lastConnection ? [lastConnection, ['unknown']] : [100, []]);
    expect(takeAll(queue)).toEqual(lastConnection ? [small] : [small, large]);
  });

  it('does not take lost connections for failures of the broker because the last was one', () => {
    const [queue, send] = [new SendQueue(), pending(2, { bytes: 5000 })];
    queue.add(pending(1, { bytes: 5000 }));
    takeAll(queue)[0].confirm();
    queue.add(send);
    for (const cause of [...Array(5).fill(LOST), STORE_FAILED]) {
      takeAll(queue);
      queue.detach(cause);
    }
    expect(send.state).toBe('waiting');
  });

  it('does not blame a send that was never written', () => {
    const [queue, send] = [new SendQueue(), pending(1, { bytes: 5000 })];
    queue.add(send);
    for (let connections = 0; connections < 100; connections++) queue.detach(LOST);
    expect(send.state).toBe('waiting');
  });
});

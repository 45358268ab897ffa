import { describe, expect, it, vi } from 'vitest';
import { ATTEMPT, FULL, pending, TIMEOUT } from './fixtures.ts';

const STEPS = {
  stage: (send) => send.markStaged(),
  send: (send) => send.markSent(ATTEMPT),
  lose: (send) => send.rewind(false),
  confirm: (send) => send.confirm(),
  refuse: (send) => send.fail('refused', FULL),
  unwritable: (send) => send.fail('not-sent', FULL),
  doubt: (send) => send.fail('unknown', FULL),
  giveUp: (send) => send.giveUp(TIMEOUT),
};

function run(send, steps) {
  for (const step of steps.split(' ').filter(Boolean)) STEPS[step](send);
  return send;
}

describe('PendingSend', () => {
  it.each([
    ['giveUp', 'not-sent'],
    ['unwritable', 'not-sent'],
    ['send confirm', 'confirmed'],
    ['send refuse', 'refused'],
    ['send doubt', 'unknown'],
    ['send unwritable', 'not-sent'],
    ['send giveUp', 'unknown'],
    ['send lose giveUp', 'unknown'],
    ['send lose unwritable', 'unknown'],
    ['send lose send refuse', 'unknown'],
    ['send lose send confirm', 'confirmed'],
    ['lose giveUp', 'not-sent'],
    // The commit follows whatever becomes of the send.
    ['stage giveUp', 'unknown'],
    ['stage lose giveUp', 'not-sent'],
    ['stage lose send refuse', 'refused'],
    ['stage send lose giveUp', 'unknown'],
    // The commit is known to have stored nothing.
    ['stage send stage lose giveUp', 'not-sent'],
  ])('after %s is %s, once and for good', (steps, outcome) => {
    const send = pending(1);
    Object.assign(send, { cancelDeadline: vi.fn(), owner: { remove: vi.fn() } });
    run(send, `${steps} stage send confirm refuse giveUp`);
    expect([send.outcomes, send.isSettled]).toEqual([[outcome], true]);
    expect(send.mayBeStored).toBe(outcome === 'confirmed' || outcome === 'unknown');
    expect([send.cancelDeadline.mock.calls, send.owner.remove.mock.calls]).toEqual([[[]], [[send]]]);
  });

  it('keeps the code of a refused resend', () => {
    const onSettled = vi.fn();
    run(pending(1, {}, onSettled), 'send lose send refuse');
    expect(onSettled.mock.calls).toMatchObject([[{ outcome: 'unknown', code: 'BROKER_FULL' }]]);
  });

  it.each([
    [{}, false, { brokerId: 'ID:a', isAtomic: true, hasBrokerFailed: false }],
    [{ brokerId: 'ID:b' }, false, { brokerId: undefined, isAtomic: true, hasBrokerFailed: false }],
    [{ isAtomic: false }, false, { brokerId: 'ID:a', isAtomic: false, hasBrokerFailed: false }],
    [{}, true, { brokerId: 'ID:a', isAtomic: true, hasBrokerFailed: true }],
  ])('knows only what holds for all lost attempts, of which one has %j (broker failed: %s)', (odd, failed, known) => {
    const send = pending(1);
    for (const isOdd of [false, true, false]) {
      send.markSent({ ...ATTEMPT, isAtomic: true, ...(isOdd && odd) });
      send.rewind(isOdd && failed);
    }
    expect(send.lostAttempt).toEqual(known);
  });

  describe('with copies', () => {
    const copied = (send, ...histories) => histories.map((steps) => run(send.copy(vi.fn()), steps));

    it.each([
      ['', '', 'giveUp', 'not-sent'],
      ['send refuse', '', 'giveUp', 'not-sent'],
      ['send refuse', 'send refuse', 'refuse', 'refused'],
      ['send refuse', 'send', 'refuse', 'unknown'],
      ['send refuse', 'send confirm', 'refuse', 'unknown'],
      ['send lose', '', 'giveUp', 'unknown'],
      ['send giveUp', '', 'giveUp', 'unknown'],
      ['', '', 'lose giveUp', 'not-sent'],
      ['send', '', 'lose giveUp', 'unknown'],
    ])('of "%s" and "%s", after %s is %s', (first, second, steps, outcome) => {
      const send = pending(1);
      copied(send, first, second);
      expect(run(send, steps).outcomes).toEqual([outcome]);
    });

    it('stops them when it fails, but not when it is confirmed', () => {
      const [failed, confirmed] = [pending(1), pending(2)];
      const copies = [...copied(failed, ''), ...copied(confirmed, '')];
      failed.giveUp(TIMEOUT);
      confirmed.confirm();
      expect(copies.map(({ state }) => state)).toEqual(['failed', 'waiting']);
    });

    it('makes each a resend if it is one itself', () => {
      expect(copied(run(pending(1), 'send lose'), '')[0].lostAttempt).toEqual(ATTEMPT);
    });

    it('stays settled if it is copied late', () => {
      const send = run(pending(1), 'send confirm');
      copied(send, '');
      expect(run(send, 'giveUp').outcomes).toEqual(['confirmed']);
    });
  });
});

import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { bodyOf, emptyHistory, labelIn, PLAIN } from './history.ts';
import { reportViolations } from './report.ts';
import { check, MIXED_RULES, ONE_STORE_RULES } from './rules.ts';
import { watchTimers } from './timers.ts';

// Two messages are sent at 100 and confirmed at 110. They arrive at 200, and the run ends at 1000.
const write = { at: 100, id: 'id', link: 1, isTransacted: false };
const sendWith = (changes) => ({
  ...PLAIN,
  outcome: 'confirmed',
  sentAt: 100,
  settledAt: 110,
  writes: [write],
  ...changes,
});
const sends = (first, second = {}) => ({
  streams: [{ name: 's', places: ['live', 'audit'], sends: [first, second].map(sendWith) }],
});
const at = (place, ...indexes) =>
  indexes.map((index) => ({ site: 'a', place, label: `s:${index}`, at: 200, id: 'id' }));
const dispatch = (copy, changes) => ({
  ...at('live', 0)[0],
  copy,
  isTransacted: true,
  redeliveryCounter: 0,
  link: 1,
  brokerRun: 'one',
  ...changes,
});
const strike = (kind, from) => ({
  strikes: [{ kind, aim: 'plain', site: 'a', wasOnTarget: true, from, to: from + 2 }],
});
const dead = (when = 900) => ({ deadLetters: [{ label: 's:0', at: when, from: 'queue://live', cause: 'why' }] });
const live = (place) => ({ places: { live: place } });
const rejected = (code, outcome, changes) => ({
  ...sends({}, { outcome, error: { code, message: 'no' }, ...changes }),
  handled: at('live', 0),
  audited: at('audit', 0),
});

const FIRST_MISSING = { handled: at('live', 1) };
const SECOND_MISSING = { handled: at('live', 0) };
const SWAPPED = { handled: at('live', 1, 0) };
const TWO_COPIES = { dispatches: [dispatch('x'), dispatch('y')] };
const LATE = { broker: { requeuesLate: true } };
/** Each is a message's index, its link and its redelivery counter. */
const dispatched = (...all) => ({
  dispatches: all.map(([index, link, redeliveryCounter]) =>
    dispatch('x', { label: `s:${index}`, link, redeliveryCounter }),
  ),
});
const REQUEUED = dispatched([0, 1, 0], [1, 2, 0], [0, 2, 1]);
const RESENT = { writes: [write, write] };
const copied = (first) => ({ streams: [{ ...sends(first).streams[0], isCopied: true }] });
const IN_DOUBT = { outcome: 'unknown', transaction: 0 };
const failedTimes = (count) => ({
  ...FIRST_MISSING,
  ...live({ redeliveries: 2 }),
  failed: at('live', ...Array(count).fill(0)),
});
const retriedByBroker = (failures, ...counters) => ({
  ...failedTimes(failures),
  ...dead(),
  broker: { redeliveries: 1 },
  dispatches: counters.map((redeliveryCounter, index) => dispatch(`copy ${index}`, { redeliveryCounter })),
});

const FIXED = live({ hasFixedPrefetch: true });
const WORN = {
  broker: { deliveryLimit: 10 },
  deadLetters: [{ label: 's:0', at: 900, from: undefined, cause: 'undefined' }],
  ...dispatched([0, 1, 7]),
};

const historyWith = (...changes) => {
  const sound = { ...sends({}), handled: at('live', 0, 1), audited: at('audit', 0, 1), endedAt: 1000 };
  return Object.assign(emptyHistory(), sound, ...changes);
};
const broken = (rules, ...changes) => Object.keys(check(historyWith(...changes), rules));

describe('the rules of the uniform workload', () => {
  it.each([
    ['a sound history', {}],
    ['a redelivery', { dispatches: [dispatch('x'), dispatch('x', { brokerRun: 'two' })] }],
    ['the arrival of a send of unknown outcome', sends({}, { outcome: 'unknown' })],
    [
      'a second copy of a plain send whose broker was killed',
      { dispatches: [dispatch('x', { isTransacted: false }), dispatch('y', { brokerRun: 'two' })] },
    ],
    ['a second copy of a composite send that was resent', { ...TWO_COPIES, ...copied(RESENT) }],
  ])('accept %s', (_, changes) => {
    expect(broken(ONE_STORE_RULES, changes)).toEqual([]);
  });

  it.each([
    ['noneLost', { audited: at('audit', 0) }],
    ['noneLost', FIRST_MISSING],
    ['noneLost', { ...FIRST_MISSING, ...strike('kill', 105) }],
    ['noneInvented', { handled: at('live', 0, 1, 2) }],
    ['noneInvented', { audited: [...at('audit', 0, 1), ...at('elsewhere', 0)] }],
    ['noneInvented', sends({}, { outcome: 'not-sent' })],
    ['noneInvented', sends({}, { outcome: 'refused' })],
    ['orderKept', SWAPPED],
    ['storedOnce', { audited: at('audit', 0, 1, 0) }],
    ['storedOnce', { audited: at('audit', 0, 1, 0), ...sends(RESENT), ...strike('kill', 105) }],
    ['storedOnce', { dispatches: [dispatch('x'), dispatch('y', { brokerRun: 'two' })] }],
    ['storedOnce', { dispatches: [dispatch('x', { isTransacted: false }), dispatch('y')] }],
    ['storedOnce', { ...TWO_COPIES, ...copied({}) }],
    ['handledOnce', { handled: at('live', 0, 1, 0) }],
    ['deadLettersEarned', dead()],
    ['allSettled', sends({}, { outcome: 'pending' })],
    ['allSettled', { hangs: ['closing the clients'] }],
    ['noErrors', { errors: ['refused'] }],
    ['noErrors', rejected('CONNECTION_LOST', 'unknown')],
    ['nothingLeft', { leaks: ['an open socket'] }],
  ])('find a breach of %s (%#)', (rule, changes) => {
    expect(broken(ONE_STORE_RULES, changes)).toEqual([rule]);
  });
});

describe('the rules of a mixed workload', () => {
  // Each row has a breach, and the one change that excuses it.
  it.each([
    ['noneLost', 'it expired before the next came', [FIRST_MISSING, sends({ ttl: 101 })], sends({ ttl: 100 })],
    ['noneLost', 'it expired before the end', [SECOND_MISSING, sends({}, { ttl: 901 })], sends({}, { ttl: 900 })],
    [
      'noneLost',
      'it died with the broker',
      [FIRST_MISSING, sends({ persistent: false }), strike('cut', 150)],
      strike('kill', 150),
    ],
    [
      'noneLost',
      'the broker stopped before the next came',
      [FIRST_MISSING, sends({ persistent: false }, { persistent: false }), strike('restart', 300)],
      strike('restart', 150),
    ],
    [
      'noneLost',
      'a subscription did not keep it',
      [FIRST_MISSING, live({ isSubscription: true })],
      sends({ persistent: false }),
    ],
    ['noneLost', 'it is a dead letter', [failedTimes(3)], dead()],
    [
      'noneLost',
      'it is not persistent, and was given up',
      [failedTimes(2), sends({ persistent: false })],
      failedTimes(3),
    ],
    ['noneLost deadLettersEarned', 'it used its tries', [failedTimes(2), dead()], failedTimes(3)],
    [
      'noneLost deadLettersEarned',
      "each of the broker's retries failed",
      [retriedByBroker(1, 0, 1)],
      retriedByBroker(2, 0, 1),
    ],
    [
      'noneLost deadLettersEarned',
      "lost links used the broker's retries",
      [retriedByBroker(1, 0)],
      retriedByBroker(1, 1),
    ],
    ['noneLost deadLettersEarned', 'lost links wore out a fixed prefetch', [FIRST_MISSING, WORN], FIXED],
    [
      'noneLost deadLettersEarned',
      'it came near the limit',
      [FIRST_MISSING, WORN, FIXED, dispatched([0, 1, 6])],
      dispatched([0, 1, 7]),
    ],
    ['noneLost deadLettersEarned', 'the broker gave it up', [FIRST_MISSING, WORN, FIXED, dead()], WORN],
    ['noneLost deadLettersEarned', 'a handler had the worn one', [FIRST_MISSING, WORN], { handled: at('live', 0, 1) }],
    ['deadLettersEarned', 'it had expired', [sends({ ttl: 500 }), dead(599)], dead(600)],
    ['orderKept', 'it was delayed', [SWAPPED], sends({ delay: 10 })],
    [
      'orderKept',
      'only one is persistent',
      [SWAPPED, sends({ persistent: false }, { persistent: false })],
      sends({ persistent: false }),
    ],
    ['orderKept', 'the queue heeds priority', [SWAPPED, sends({}, { priority: 9 })], live({ isPrioritized: true })],
    [
      'orderKept',
      'the broker heeds priority',
      [SWAPPED, sends({}, { priority: 9 })],
      { broker: { prioritizesAll: true } },
    ],
    ['orderKept', 'the broker requeues late', [SWAPPED, REQUEUED], LATE],
    ['orderKept', 'it had been on a lost link', [SWAPPED, LATE, dispatched([1, 2, 0], [0, 2, 0])], REQUEUED],
    [
      'orderKept',
      'the new link had not carried it',
      [SWAPPED, LATE, dispatched([0, 2, 1], [1, 2, 0], [0, 3, 2])],
      REQUEUED,
    ],
    ['orderKept', 'their priorities differ', [SWAPPED, live({ isPrioritized: true })], sends({}, { priority: 9 })],
    ['orderKept', 'a failed one steps aside', [SWAPPED, sends({ failures: 1 })], live({ failuresStepAside: true })],
    [
      'storedOnceUnlessInDoubt',
      'a restart hid its confirmation',
      [TWO_COPIES, sends(RESENT), strike('kill', 111)],
      strike('kill', 105),
    ],
    ['storedOnceUnlessInDoubt', 'the broker copies it', [TWO_COPIES, sends(RESENT)], copied(RESENT)],
    ['storedOnceUnlessInDoubt', 'it was resent', [TWO_COPIES, strike('kill', 105)], sends(RESENT)],
    [
      'storedOnceUnlessInDoubt',
      'it is not persistent',
      [TWO_COPIES, sends(RESENT)],
      sends({ ...RESENT, persistent: false }),
    ],
    ['storedOnceUnlessInDoubt', 'the scheduler restarted', [TWO_COPIES, sends({ delay: 10 })], strike('kill', 500)],
    [
      'storedOnceUnlessInDoubt',
      'it kept its id',
      [sends(RESENT), strike('kill', 105), { audited: [...at('audit', 0, 1), { ...at('audit', 0)[0], id: 'new' }] }],
      { audited: at('audit', 0, 1, 0) },
    ],
    [
      'storedOnceUnlessInDoubt',
      'the broker retried it',
      [TWO_COPIES, { failed: at('live', 0) }],
      { broker: { redeliveries: 1 } },
    ],
    [
      'handledOnce',
      'a relay had two copies',
      [{ handled: at('live', 0, 1, 0) }, sends(RESENT), strike('kill', 105)],
      live({ isRelayed: true }),
    ],
    [
      'handledOnce',
      'its broker restarted after a retry had scheduled a copy',
      [{ handled: at('live', 0, 1, 0), failed: at('live', 0) }, live({ reschedules: true }), strike('kill', 105)],
      strike('kill', 205),
    ],
    [
      'orderKept',
      'a prioritized queue took it back more often',
      [SWAPPED, live({ isPrioritized: true }), dispatched([1, 3, 1], [0, 3, 1])],
      dispatched([1, 3, 1], [0, 3, 2]),
    ],
    [
      'orderKept',
      'the broker withholds from subscriptions',
      [SWAPPED, live({ isSubscription: true })],
      { broker: { withholdsFromSubscriptions: true } },
    ],
    [
      'noneLost',
      'it fell due at a full queue before a restart',
      [FIRST_MISSING, sends({ delay: 10 }), strike('restart', 150)],
      { warnings: ['WARN Usage Manager Memory Limit (1048576) reached on queue://live, size 515'] },
    ],
    ['storedOnceUnlessInDoubt', 'the store failed', [TWO_COPIES, sends(RESENT)], { failedLinks: [write.link] }],
    ['noneEarly', 'its delay had passed', [sends({ delay: 101 })], sends({ delay: 100 })],
    ['transactionsAtomic', 'none of it came', [FIRST_MISSING, sends(IN_DOUBT, IN_DOUBT)], { handled: [], audited: [] }],
    ['transactionsAtomic', 'one failed', [FIRST_MISSING, sends(IN_DOUBT, IN_DOUBT)], { failed: at('live', 0) }],
    [
      'browsedOnce',
      'they were two browses',
      [{ browses: [at('live', 0, 0)] }],
      { browses: [at('live', 0), at('live', 0)] },
    ],
    ['noneInvented', 'the browsed message was sent', [{ browses: [at('live', 2)] }], { browses: [at('live', 1)] }],
    [
      'noErrors',
      'the broker refuses when full',
      [rejected('BROKER_FULL', 'refused')],
      { broker: { refusesWhenFull: true } },
    ],
    [
      'noErrors',
      'the broker has no scheduler',
      [rejected('UNSUPPORTED', 'not-sent', { delay: 10 }), { broker: { hasScheduler: true } }],
      { broker: {} },
    ],
    [
      'noErrors',
      'it was in a transaction',
      [rejected('TRANSACTION_ROLLED_BACK', 'not-sent')],
      rejected('TRANSACTION_ROLLED_BACK', 'not-sent', { transaction: 1 }),
    ],
  ])('find a breach of %s, unless %s', (rules, _, breach, excuse) => {
    expect(broken(MIXED_RULES, ...breach)).toEqual(rules.split(' '));
    expect(broken(MIXED_RULES, ...breach, excuse)).toEqual([]);
  });
});

describe('the checker', () => {
  it('does not take a damaged body for the message', () => {
    const history = historyWith(sends({ padding: 50 }));
    const body = bodyOf('s:0', { ...PLAIN, padding: 50 });
    expect(labelIn(history, body)).toBe('s:0');
    const handled = [{ ...at('live', 0)[0], label: labelIn(history, body.slice(0, -1)) }, ...at('live', 1)];
    expect(broken(MIXED_RULES, { handled })).toEqual(['noneLost', 'noneInvented']);
  });

  it("tells a lost message's story", () => {
    const history = historyWith(FIRST_MISSING, sends({ priority: 7 }), strike('cut', 105));
    expect(reportViolations(history, MIXED_RULES, { seed: 3, roundTrip: 5, features: [] })).toBe(`noneLost: 1 violations
  s:0 in live
         0 ms  sent priority=7
         0 ms  written on link 1 as id
         5 ms  FAULT cut at plain, for 2 ms
        10 ms  confirmed
       100 ms  handled in audit
Reproduce with: npm run chaos -- --seed 3 --round-trip 5 --features none`);
  });

  it('sees the timers of a client until it closes', async () => {
    await using broker = await startBroker();
    using timers = watchTimers();
    const mq = await connect(broker.uri);
    const ofTransports = () => timers.running().filter((origin) => origin.includes('transports'));
    expect(ofTransports()).not.toEqual([]);
    await mq.close();
    await broker.stop();
    expect(ofTransports()).toEqual([]);
  });
});

import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { planFaults } from './faults.ts';
import { emptyHistory } from './history.ts';
import { check, ONE_STORE_RULES } from './rules.ts';
import { watchTimers } from './timers.ts';

const at = (queue, ...indexes) => indexes.map((index) => ({ site: 'a', queue, body: `s:${index}` }));
const streamOf = (...outcomes) => [{ name: 's', queues: ['live', 'audit'], outcomes }];
const dispatch = (copy, changes) => ({ ...at('live', 0)[0], copy, isTransacted: true, brokerRun: 'one', ...changes });

const broken = (changes) => {
  const sound = { streams: streamOf('confirmed', 'confirmed'), handled: at('live', 0, 1), audited: at('audit', 0, 1) };
  return Object.keys(check({ ...emptyHistory(), ...sound, ...changes }, ONE_STORE_RULES));
};

describe('the checker', () => {
  it.each([
    ['a sound history', {}],
    ['a redelivery', { dispatches: [dispatch('x'), dispatch('x', { brokerRun: 'two' })] }],
    ['the arrival of a send of unknown outcome', { streams: streamOf('confirmed', 'unknown') }],
    [
      'a second copy of a plain send whose broker was killed',
      { dispatches: [dispatch('x', { isTransacted: false }), dispatch('y', { brokerRun: 'two' })] },
    ],
  ])('accepts %s', (_, changes) => {
    expect(broken(changes)).toEqual([]);
  });

  it.each([
    ['noneLost', { audited: at('audit', 0) }],
    ['noneLost', { handled: at('live', 1) }],
    ['noneInvented', { handled: at('live', 0, 1, 2) }],
    ['noneInvented', { streams: streamOf('confirmed', 'not-sent') }],
    ['orderKept', { handled: at('live', 1, 0) }],
    ['storedOnce', { audited: at('audit', 0, 1, 0) }],
    ['storedOnce', { dispatches: [dispatch('x'), dispatch('y', { brokerRun: 'two' })] }],
    ['storedOnce', { dispatches: [dispatch('x', { isTransacted: false }), dispatch('y')] }],
    ['handledOnce', { handled: at('live', 0, 1, 0) }],
    ['noDeadLetters', { deadLetters: ['s:0'] }],
    ['allSettled', { streams: streamOf('confirmed', 'pending') }],
    ['allSettled', { hangs: ['closing the clients'] }],
    ['noErrors', { errors: ['refused'] }],
    ['nothingLeft', { leaks: ['an open socket'] }],
  ])('finds a breach of %s (%#)', (rule, changes) => {
    expect(broken(changes)).toEqual([rule]);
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

  it('plans the same faults from the same seed', () => {
    expect(planFaults(1, 50)).toEqual(planFaults(1, 50));
    expect(planFaults(1, 50)).not.toEqual(planFaults(2, 50));
  });
});

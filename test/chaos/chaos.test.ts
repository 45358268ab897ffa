import { encodeFrame } from '@steadywire/openwire';
import { expect, it } from 'vitest';
import { describeWithActiveMq } from '../support/vitest.ts';
import { KINDS, planFaults } from './faults.ts';
import { reportViolations } from './report.ts';
import { check } from './rules.ts';
import { runChaos } from './run.ts';
import { pair } from './topologies/pair.ts';

const TIMEOUT = 180_000;

const atCommit = (kind) => ({ kind, aim: 'commit', skip: 0, severity: 1, site: 0, hitsAllLinks: true });

/** Breaks the client's replay on the wire: `alter` gets each message that has passed before, and returns what goes on. */
function tamperWithReplay(alter) {
  const sent = new Set();
  return ({ direction, decode, bytes }) => {
    const frame = direction === 'toBroker' ? decode() : undefined;
    if (frame?.kind !== 'Message') return 'forward';
    const isReplay = sent.size === sent.add(frame.content.toString()).size;
    const altered = isReplay ? alter(frame) : frame;
    if (!altered) return 'drop';
    encodeFrame(altered).copy(bytes);
    return 'forward';
  };
}

describeWithActiveMq('chaos', () => {
  it('finds no violation on a shared-store pair', { timeout: TIMEOUT }, async () => {
    const settings = { seed: 24, faults: 16, messages: 8000, topology: 'pair' };
    const faults = planFaults(settings.seed, settings.faults);
    const history = await runChaos({ topology: pair, faults, messages: settings.messages });

    expect(reportViolations(history, pair.rules, settings)).toBeUndefined();
    expect(new Set(faults.map(({ kind }) => kind))).toEqual(new Set(Object.keys(KINDS)));
    expect(history.streams.flatMap(({ outcomes }) => outcomes)).toEqual(Array(settings.messages).fill('confirmed'));
    expect(history.dispatches.some(({ isTransacted }) => isTransacted)).toBe(true);
  });

  it('catches a replay that leaves messages out, and says how to reproduce it', { timeout: TIMEOUT }, async () => {
    const tamper = tamperWithReplay((message) => (message.responseRequired ? message : undefined));
    const history = await runChaos({ topology: pair, faults: [atCommit('cut')], messages: 4000, tamper });

    const report = reportViolations(history, pair.rules, { seed: 7, faults: 1, messages: 4000, topology: 'pair' });
    expect(report).toMatch(/^noneLost: \d+ violations\n {2}bulk-/);
    expect(report).toContain('npm run chaos -- --seed 7 --faults 1 --messages 4000 --topology pair');
  });

  it('catches a replay under new ids', { timeout: TIMEOUT }, async () => {
    const tamper = tamperWithReplay((message) => {
      message.messageId.producerId.value += 1000;
      message.messageId.producerSequenceId += 1_000_000;
      return message;
    });
    const history = await runChaos({ topology: pair, faults: [atCommit('lost-answers')], messages: 4000, tamper });
    expect(Object.keys(check(history, pair.rules))).toContain('storedOnce');
  });
});

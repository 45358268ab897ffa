import { encodeFrame } from '@steadywire/openwire';
import type { ProxyLink } from '@steadywire/testing';
import { expect, it } from 'vitest';
import { describeWithActiveMq } from '../support/vitest.ts';
import { AIMS, KINDS, planFaults } from './faults.ts';
import { reportViolations } from './report.ts';
import { check } from './rules.ts';
import { runChaos } from './run.ts';
import { pair } from './topologies/pair.ts';
import { uniformWorkload } from './workloads/uniform.ts';

const TIMEOUT = 180_000;

const onPair = (messages) => ({ topology: pair, workload: uniformWorkload(messages), groupCommit: true });

/** Breaks the client's replay on the wire: `alter` changes each message that has passed before, but not its length. */
function tamperWithReplay(alter) {
  const sent = new Set();
  return ({ decode, bytes }) => {
    const frame = decode();
    // A probe has no body.
    const isReplay = frame.kind === 'Message' && frame.content && sent.size === sent.add(frame.content.toString()).size;
    if (!isReplay) return;
    alter(frame);
    encodeFrame(frame).copy(bytes);
  };
}

/** Cuts a link in place of the first answer to a commit, so that what the broker has stored is sure to go again. */
function loseAnswerToCommit() {
  let commit: { link: ProxyLink; id: number } | undefined;
  return ({ link, decode }) => {
    const frame = decode();
    if (AIMS.commit.matches(frame)) commit ??= { link, id: frame.commandId };
    if (link === commit?.link && frame.correlationId === commit.id) return 'cut';
  };
}

describeWithActiveMq('chaos', () => {
  it('finds no violation on a shared-store pair', { timeout: TIMEOUT }, async () => {
    const settings = { seed: 24, faults: 16, messages: 8000, topology: 'pair' };
    const faults = planFaults(settings.seed, settings.faults);
    const history = await runChaos({ ...onPair(settings.messages), faults });

    expect(reportViolations(history, pair.rules, settings)).toBeUndefined();
    expect(new Set(faults.map(({ kind }) => kind))).toEqual(new Set(Object.keys(KINDS)));
    const outcomes = history.streams.flatMap(({ sends }) => sends.map(({ outcome }) => outcome));
    expect(outcomes).toEqual(Array(settings.messages).fill('confirmed'));
    expect(history.dispatches.some(({ isTransacted }) => isTransacted)).toBe(true);
  });

  it('catches a replay that loses messages, and says how to reproduce it', { timeout: TIMEOUT }, async () => {
    // The broker confirms each one, batched or plain, and puts it where nobody looks.
    const tamper = tamperWithReplay((message) => {
      message.destination = { ...message.destination, name: message.destination.name.toUpperCase() };
    });
    const cutAtCommit = { kind: 'cut', aim: 'commit', skip: 0, severity: 1, site: 0, hitsAllLinks: true };
    const history = await runChaos({ ...onPair(4000), faults: [cutAtCommit], tamper });

    const report = reportViolations(history, pair.rules, { seed: 7, faults: 1, messages: 4000, topology: 'pair' });
    expect(report).toMatch(/^noneLost: \d+ violations\n {2}(bulk|lone)-\w+:\d+ in chaos\./);
    expect(report).toContain('npm run chaos -- --seed 7 --faults 1 --messages 4000 --topology pair');
  });

  it('catches a replay under new ids', { timeout: TIMEOUT }, async () => {
    const renumber = tamperWithReplay((message) => {
      message.messageId.producerId.value += 1000;
      message.messageId.producerSequenceId += 1_000_000;
    });
    const loseAnswer = loseAnswerToCommit();
    const tamper = (frame) => renumber(frame) ?? loseAnswer(frame);
    const history = await runChaos({ ...onPair(4000), faults: [], tamper });
    expect(Object.keys(check(history, pair.rules))).toContain('storedOnce');
  });
});

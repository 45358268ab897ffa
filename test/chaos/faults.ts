import { setTimeout as sleep } from 'node:timers/promises';
import { type Frame, TransactionOperation } from '@steadywire/openwire';
import type { ProxyLink } from '@steadywire/testing';
import fc from 'fast-check';
import { SILENCE_LIMIT, type Site } from './topology.ts';

/** The frames that a fault can be aimed at, each with how many of them it may let pass first. */
export const AIMS = {
  login: { skip: 1, matches: (frame) => frame.kind === 'ConnectionInfo' },
  plain: { skip: 10, matches: (frame) => frame.kind === 'Message' && !frame.transactionId },
  batched: { skip: 100, matches: (frame) => frame.kind === 'Message' && !!frame.transactionId },
  commit: {
    skip: 2,
    matches: (frame) => frame.kind === 'TransactionInfo' && frame.type === TransactionOperation.commit,
  },
  answer: { skip: 10, matches: (frame) => frame.kind === 'Response' },
  dispatch: { skip: 100, matches: (frame) => frame.kind === 'MessageDispatch' },
  ack: { skip: 3, matches: (frame) => frame.kind === 'MessageAck' },
} satisfies Record<string, { skip: number; matches(frame: Frame): boolean }>;

/** Where a fault lands: the link that carried the frame, or every link of the site. */
export interface Target {
  readonly site: Site;
  readonly links: readonly ProxyLink[];
}

/** `severity` is from 0 to 1. What happens before the first `await` applies to the frame that was aimed at. */
type Effect = (target: Target, severity: number) => Promise<void>;

/** Does one thing to each link, waits, and does another. */
function spell(start: (link: ProxyLink) => void, least: number, most: number, end: (link: ProxyLink) => void): Effect {
  return async ({ links }, severity) => {
    links.forEach(start);
    await sleep(least + severity * (most - least));
    links.forEach(end);
  };
}

const nothing = (): void => {};
const cut = (link: ProxyLink): void => link.cut();
const hold = (link: ProxyLink): void => link.hold();
const release = (link: ProxyLink): void => link.release();

/** Each kind of fault, with its share in a hundred. */
export const KINDS = {
  cut: { share: 24, strike: spell(cut, 0, 0, nothing) },
  'cut-after': { share: 20, strike: spell(nothing, 0, 5, cut) },
  'lost-answers': { share: 18, strike: spell((link) => link.drop('toClient'), 10, 60, cut) },
  'half-open': { share: 15, strike: spell((link) => link.cutClientSide(), 20, 200, cut) },
  stall: { share: 8, strike: spell(hold, 10, SILENCE_LIMIT / 3, release) },
  // Long enough for the client to give the link up, so that what it held arrives amid the replay.
  silence: { share: 5, strike: spell(hold, SILENCE_LIMIT, SILENCE_LIMIT * 1.3, release) },
  freeze: { share: 4, strike: ({ site }, severity) => site.freeze(() => sleep(severity * SILENCE_LIMIT * 1.5)) },
  kill: { share: 6, strike: ({ site }) => site.restart('kill') },
} satisfies Record<string, { share: number; strike: Effect }>;

/** Under a mixed workload, a third of the brokers' ends are orderly. */
export const MIXED_KINDS = {
  ...KINDS,
  kill: { ...KINDS.kill, share: 4 },
  restart: { share: 2, strike: ({ site }) => site.restart('stop') },
} satisfies Record<string, { share: number; strike: Effect }>;

export interface Fault {
  readonly kind: keyof typeof MIXED_KINDS;
  readonly aim: keyof typeof AIMS;
  /** How many such frames pass before the one that is struck. */
  readonly skip: number;
  readonly severity: number;
  /** Counts round the topology's sites. */
  readonly site: number;
  readonly hitsAllLinks: boolean;
  /** Whether the next fault follows while the clients are still recovering from this one. */
  readonly isFollowedAtOnce: boolean;
}

/** The same seed gives the same faults. */
export function planFaults(seed: number, count: number, shares: Record<string, { share: number }> = KINDS): Fault[] {
  const oneIn = (odds: number) => fc.nat(odds - 1).map((roll) => roll === 0);
  const kinds = Object.entries(shares).map(([kind, { share }]) => ({ arbitrary: fc.constant(kind), weight: share }));
  const fault = fc.constantFrom(...Object.entries(AIMS)).chain(([aim, { skip }]) =>
    fc.record({
      kind: fc.oneof(...kinds),
      aim: fc.constant(aim),
      skip: fc.nat(skip),
      severity: fc.nat(100).map((percent) => percent / 100),
      site: fc.nat(59),
      hitsAllLinks: oneIn(3),
      isFollowedAtOnce: oneIn(3),
    }),
  );
  return fc.sample(fault, { seed, numRuns: count, unbiased: true }) as Fault[];
}

/** Fewer frames pass between the faults of a mixed workload, so each fault lets fewer go by. */
export function planMixedFaults(seed: number, count: number): Fault[] {
  return planFaults(seed, count, MIXED_KINDS).map((fault) => ({ ...fault, skip: fault.skip % 20 }));
}

import type { History } from './history.ts';
import { check, type Rule } from './rules.ts';

const EXAMPLES = 10;

/** What `npm run chaos` needs to play a run again. */
export interface Settings {
  readonly seed: number;
  readonly faults: number;
  readonly messages: number;
  readonly topology: string;
}

export function commandFor(settings: Settings): string {
  const flags = Object.entries(settings).map(([name, value]) => `--${name} ${value}`);
  return `npm run chaos -- ${flags.join(' ')}`;
}

/** Describes the breaches, and how to reproduce them. Undefined if there were none. */
export function reportViolations(history: History, rules: readonly Rule[], settings: Settings): string | undefined {
  const lines = Object.entries(check(history, rules)).flatMap(([rule, breaches]) => [
    `${rule}: ${breaches.length} violations`,
    ...breaches.slice(0, EXAMPLES).map((breach) => `  ${breach}`),
  ]);
  return lines.length === 0 ? undefined : [...lines, `Reproduce with: ${commandFor(settings)}`].join('\n');
}

/** How much the run did, which shows that the rules had something to judge. */
export function summarise({ streams, handled, dispatches, audited }: History): string {
  const confirmed = streams.flatMap(({ outcomes }) => outcomes).filter((outcome) => outcome === 'confirmed');
  const transacted = dispatches.filter(({ isTransacted }) => isTransacted);
  return [
    `${confirmed.length} sends confirmed`,
    `${handled.length} messages handled, from ${dispatches.length} dispatches (${transacted.length} transacted)`,
    `${audited.length} messages audited`,
  ].join('\n');
}

import { type History, PLAIN, sendOf } from './history.ts';
import { groupBy } from './promises.ts';
import { check, type Rule } from './rules.ts';
import { commandFor, type Settings } from './settings.ts';

const EXAMPLES = 6;
const WARNINGS = 6;
const EVENTS = 30;
const FAULTS = 6;
const LINE_LENGTH = 300;

/** One message's life, with the faults that struck during it. Times count from its send. */
function storyOf(history: History, label: string): string[] {
  const send = sendOf(history, label);
  if (!send) return [];
  const own = <T extends { label: string }>(list: readonly T[]): T[] => list.filter((each) => each.label === label);
  const traits = Object.keys(PLAIN).filter((key) => send[key] !== PLAIN[key]);
  const events: [number, string][] = [
    [send.sentAt, `sent ${traits.map((key) => `${key}=${send[key]}`).join(' ')}`],
    ...send.writes.map(({ at, id, link, isTransacted }) => [
      at,
      `written on link ${link} as ${id}${isTransacted ? ', transacted' : ''}`,
    ]),
    [send.settledAt ?? history.endedAt, `${send.outcome} ${send.error?.message ?? ''}`],
    ...own(history.dispatches).map((each) => [
      each.at,
      `dispatched from ${each.place}, copy ${each.copy}, counter ${each.redeliveryCounter}`,
    ]),
    ...own(history.failed).map(({ at, place }) => [at, `failed in ${place}`]),
    ...own(history.handled.concat(history.audited)).map(({ at, place }) => [at, `handled in ${place}`]),
    ...own(history.deadLetters).map(({ at, cause }) => [at, `found dead: ${cause}`]),
  ];
  const lastAt = Math.max(...events.map(([at]) => at));
  for (const { kind, aim, wasOnTarget, from, to } of history.strikes) {
    const text = `FAULT ${kind}${wasOnTarget ? ` at ${aim}` : ''}, for ${to - from} ms`;
    if (from <= lastAt && to >= send.sentAt) events.push([from, text]);
  }
  events.sort(([a], [b]) => a - b);
  // A message that waits to be read sees many faults. The first matter most, and none may crowd out its fate.
  let faults = 0;
  return events
    .filter(([, text]) => !text.startsWith('FAULT') || /kill|restart/.test(text) || ++faults <= FAULTS)
    .slice(0, EVENTS)
    .map(([at, text]) => `    ${String(at - send.sentAt).padStart(6)} ms  ${text}`.trimEnd());
}

/** Counts the lines that differ only in their numbers and ids, and shows one of each, commonest first. */
function kindsOf(lines: readonly string[], limit: number): string[] {
  const groups = [...groupBy(lines, (line) => line.replace(/ID:\S+|\d+/g, '').slice(0, 80)).values()];
  groups.sort((a, b) => b.length - a.length);
  return groups
    .slice(0, limit)
    .map(([first, ...rest]) => first + (rest.length > 0 ? ` (and ${rest.length} like it)` : ''));
}

/** Describes the breaches, and how to reproduce them. Undefined if there were none. */
export function reportViolations(history: History, rules: readonly Rule[], settings: Settings): string | undefined {
  const told = new Set<string>();
  const storyIn = (breach: string): string[] => {
    const label = /[a-z-]+:\d+/.exec(breach)?.[0] ?? '';
    return told.size === told.add(label).size ? [] : storyOf(history, label);
  };
  const wasCutShort = history.hangs.length > 0;
  const lines = Object.entries(check(history, rules)).flatMap(([rule, breaches]) => [
    `${rule}: ${breaches.length} violations${wasCutShort && rule === 'noneLost' ? ', some perhaps unread after the hang' : ''}`,
    ...kindsOf(breaches, EXAMPLES).flatMap((breach, index) => [`  ${breach}`, ...(index === 0 ? storyIn(breach) : [])]),
  ]);
  if (lines.length === 0) return undefined;
  const warnings = kindsOf(history.warnings, WARNINGS).map((line) => `The broker logged: ${line}`);
  const clipped = [...lines, ...warnings].map((line) =>
    line.replace(/^(.{200}).{100,}(.{80})$/, '$1 … $2').slice(0, LINE_LENGTH),
  );
  return [...clipped, `Reproduce with: ${commandFor(settings)}`].join('\n');
}

/** How much the run did, which shows that the rules had something to judge. */
export function summarise({ streams, strikes, handled, audited, failed, browses, deadLetters }: History): string {
  const sends = streams.flatMap((stream) => stream.sends);
  const confirmed = sends.filter(({ outcome }) => outcome === 'confirmed');
  const restarts = strikes.filter(({ kind }) => kind === 'kill' || kind === 'restart');
  return [
    `${strikes.length} faults (${strikes.filter(({ wasOnTarget }) => wasOnTarget).length} on target, ${restarts.length} restarts)`,
    `${confirmed.length} of ${sends.length} confirmed`,
    `${sends.filter(({ writes }) => writes.length > 1).length} resent`,
    `${handled.length + audited.length} arrived`,
    `${failed.length} failures`,
    `${deadLetters.length} dead`,
    `${browses.length} browses`,
  ].join(', ');
}

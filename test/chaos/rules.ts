import { bodyOf, type Delivery, type Dispatch, type History, parseBody } from './history.ts';

/** Yields a line for each breach. A report names the rule by the name of its function. */
export type Rule = (history: History) => Iterable<string>;

const placeOf = ({ site, queue, body }: Delivery): string => `${body} in ${queue} at ${site}`;

/** Each confirmed message reached each of its queues, at one site or another. */
export function* noneLost({ streams, handled, audited }: History): Iterable<string> {
  const arrived = new Set(handled.concat(audited).map(({ queue, body }) => `${body} in ${queue}`));
  for (const stream of streams) {
    for (const [index, outcome] of stream.outcomes.entries()) {
      if (outcome !== 'confirmed') continue;
      const expected = stream.queues.map((queue) => `${bodyOf(stream, index)} in ${queue}`);
      yield* expected.filter((place) => !arrived.has(place));
    }
  }
}

/** Whatever arrived was sent to that queue, and its sender was not told that no broker has it. */
export function* noneInvented({ streams, handled, audited }: History): Iterable<string> {
  for (const delivery of handled.concat(audited)) {
    const { name, index } = parseBody(delivery.body);
    const stream = streams.find((each) => each.name === name && each.queues.includes(delivery.queue));
    const outcome = stream?.outcomes[index];
    if (!outcome || outcome === 'not-sent' || outcome === 'refused') yield placeOf(delivery);
  }
}

/** Each producer's messages first arrive in the order in which they were sent. */
export function* orderKept({ handled, audited }: History): Iterable<string> {
  const seen = new Set<string>();
  const highest = new Map<string, number>();
  for (const delivery of handled.concat(audited)) {
    if (seen.size === seen.add(placeOf(delivery)).size) continue;
    const { name, index } = parseBody(delivery.body);
    const line = placeOf({ ...delivery, body: name });
    const before = highest.get(line) ?? -1;
    if (index < before) yield `${placeOf(delivery)} came after ${before}`;
    else highest.set(line, index);
  }
}

/** No store held two copies of a message: not at once in an audit queue, and not one after the other in a live one. */
export function* storedOnce({ audited, dispatches }: History): Iterable<string> {
  yield* repeatsIn(audited);
  const latest = new Map<string, Dispatch>();
  for (const dispatch of dispatches) {
    const earlier = latest.get(placeOf(dispatch));
    latest.set(placeOf(dispatch), dispatch);
    if (!earlier || earlier.copy === dispatch.copy) continue;
    // ActiveMQ dispatches a plain send before it stores it, so a kill can take a copy that was seen and never stored.
    const mayHaveDiedUnstored = !earlier.isTransacted && earlier.brokerRun !== dispatch.brokerRun;
    if (!mayHaveDiedUnstored) yield `${placeOf(dispatch)}, as ${earlier.copy} and as ${dispatch.copy}`;
  }
}

/** A consumer suppresses each redelivery of what it has handled. */
export function handledOnce({ handled }: History): Iterable<string> {
  return repeatsIn(handled);
}

export function noDeadLetters({ deadLetters }: History): Iterable<string> {
  return deadLetters;
}

export function* allSettled({ streams, hangs }: History): Iterable<string> {
  yield* hangs;
  for (const stream of streams) {
    const index = stream.outcomes.indexOf('pending');
    if (index >= 0) yield `the send of ${bodyOf(stream, index)}`;
  }
}

/** No send has a time limit, and every fault passes, so nothing has cause to fail. */
export function noErrors({ errors }: History): Iterable<string> {
  return errors;
}

export function nothingLeft({ leaks }: History): Iterable<string> {
  return leaks;
}

function* repeatsIn(deliveries: readonly Delivery[]): Iterable<string> {
  const seen = new Set<string>();
  for (const place of deliveries.map(placeOf)) if (seen.size === seen.add(place).size) yield place;
}

/** What holds in any topology. */
export const BASIC_RULES: readonly Rule[] = [noneLost, noneInvented, allSettled, noErrors, nothingLeft];

/** What holds where all the brokers share one store. */
export const ONE_STORE_RULES: readonly Rule[] = [...BASIC_RULES, orderKept, storedOnce, handledOnce, noDeadLetters];

/** The breaches of each rule that was broken, by its name. */
export function check(history: History, rules: readonly Rule[]): Record<string, string[]> {
  const results = rules.map((rule) => [rule.name, [...rule(history)]] as const);
  return Object.fromEntries(results.filter(([, breaches]) => breaches.length > 0));
}

import { type Delivery, type Dispatch, type History, labelOf, parseLabel, type Send, sendOf } from './history.ts';
import {
  absences,
  groupBy,
  hasExpiredBy,
  hasUsedItsTries,
  isRetriedByBroker,
  mayBeCopiedTwice,
  mayBeDoubled,
  restartedAfterRetry,
  sequenceOf,
  sourceOf,
  wasRequeuedLate,
  wasReturnedMoreOften,
  wasWornOut,
} from './promises.ts';

/** Yields a line for each breach. A report names the rule by the name of its function. */
export type Rule = (history: History) => Iterable<string>;

const whereIs = ({ site, place, label }: Delivery): string => `${label} in ${place} at ${site}`;

/** Each confirmed message reached each of its places, at one site or another. */
export function noneLost(history: History): Iterable<string> {
  return absences(history).map(({ label, place }) => `${label} in ${place}`);
}

/** Whatever arrived or was browsed was sent to that place, intact, and its sender was not told that no broker has it. */
export function* noneInvented(history: History): Iterable<string> {
  for (const delivery of history.handled.concat(history.audited, history.failed, history.browses.flat())) {
    const outcome = sourceOf(history, delivery)?.outcome;
    if (!outcome || outcome === 'not-sent' || outcome === 'refused') yield whereIs(delivery);
  }
}

/** Each producer's messages first arrive in the order in which they were sent. */
export function* orderKept(history: History): Iterable<string> {
  const seen = new Set<string>();
  const highest = new Map<string, number>();
  for (const delivery of history.handled.concat(history.audited)) {
    const send = sendOf(history, delivery.label);
    if (!send || seen.size === seen.add(whereIs(delivery)).size) continue;
    const { name, index } = parseLabel(delivery.label);
    const sequence = sequenceOf(history, delivery.place, name, send);
    if (!sequence) continue;
    const before = highest.get(`${sequence} ${delivery.site}`) ?? -1;
    const passer = `${name}:${before}`;
    if (index >= before) highest.set(`${sequence} ${delivery.site}`, index);
    else if (!wasRequeuedLate(history, delivery.label, passer) && !wasReturnedMoreOften(history, delivery, passer))
      yield `${whereIs(delivery)} came after ${passer}`;
  }
}

/** No store held two copies of a message: not at once in an audit queue, and not one after the other in a live one. */
export function* storedOnce(history: History): Iterable<string> {
  const isCertain = ([, { label }]: [Delivery, Delivery]): boolean => !mayBeCopiedTwice(history, label);
  for (const [, duplicate] of [...duplicatesIn(history.audited)].filter(isCertain)) yield whereIs(duplicate);
  for (const [earlier, dispatch] of secondCopiesIn(history.dispatches).filter(isCertain)) {
    // ActiveMQ dispatches a plain send before it stores it, so a kill can take a copy that was seen and never stored.
    const mayHaveDiedUnstored = !earlier.isTransacted && earlier.brokerRun !== dispatch.brokerRun;
    if (!mayHaveDiedUnstored) yield `${whereIs(dispatch)}, as ${earlier.copy} and as ${dispatch.copy}`;
  }
}

/** A store holds a second copy only where the broker cannot know a resend, and then under the same id. */
export function* storedOnceUnlessInDoubt(history: History): Iterable<string> {
  for (const [earlier, later] of [...duplicatesIn(history.audited), ...secondCopiesIn(history.dispatches)]) {
    const send = sendOf(history, later.label);
    const isInDoubt =
      (send && mayBeDoubled(history, send)) ||
      mayBeCopiedTwice(history, later.label) ||
      isRetriedByBroker(history, later.label);
    const keptItsId = earlier.id === later.id || history.places[later.place]?.isRelayed;
    if (!isInDoubt || !keptItsId) yield `${whereIs(later)}, as ${earlier.id} and as ${later.id}`;
  }
}

/** A consumer suppresses each redelivery of what it has handled, and a transacted handler takes effect once. */
export function* handledOnce(history: History): Iterable<string> {
  for (const [, duplicate] of duplicatesIn(history.handled)) {
    if (restartedAfterRetry(history, duplicate.label, duplicate.place)) continue;
    // After a commit of unknown outcome, a relay cannot tell a second copy from a redelivery.
    const send = history.places[duplicate.place]?.isRelayed && sendOf(history, duplicate.label);
    if (!send || !mayBeDoubled(history, send)) yield whereIs(duplicate);
  }
}

/** Each dead letter had expired, had failed in its handler as often as is allowed, or was worn out beyond the client's help. */
export function* deadLettersEarned(history: History): Iterable<string> {
  for (const { label, at, from, cause } of history.deadLetters) {
    const send = sendOf(history, label);
    const isEarned = send && (hasExpiredBy(send, at) || hasUsedItsTries(history, label));
    const { places = [] } = history.streams.find(({ name }) => name === parseLabel(label).name) ?? {};
    if (!isEarned && !places.some((place) => wasWornOut(history, label, place)))
      yield `${label} from ${from}: ${cause}`;
  }
}

/** No delayed message arrives before its time. */
export function* noneEarly(history: History): Iterable<string> {
  for (const delivery of history.handled.concat(history.audited)) {
    const send = sendOf(history, delivery.label);
    const early = send?.delay ? send.sentAt + send.delay - delivery.at : 0;
    if (early > 0) yield `${whereIs(delivery)}, by ${early} ms`;
  }
}

/** A transaction of unknown outcome took effect wholly or not at all. The other outcomes are known for each message. */
export function* transactionsAtomic({ streams, handled, audited, failed }: History): Iterable<string> {
  const arrived = new Set(handled.concat(audited, failed).map(({ label, place }) => `${label} in ${place}`));
  const isInQuestion = ({ transaction, outcome, persistent, ttl }: Send): boolean =>
    transaction !== undefined && outcome === 'unknown' && persistent && ttl === 0;
  for (const stream of streams) {
    const members = stream.sends.flatMap((send, index) =>
      isInQuestion(send) ? stream.places.map((place) => ({ send, at: `${labelOf(stream, index)} in ${place}` })) : [],
    );
    for (const group of groupBy(members, ({ send }) => String(send.transaction)).values()) {
      const [present, absent] = [true, false].map((wanted) => group.find(({ at }) => arrived.has(at) === wanted));
      if (present && absent) yield `${absent.at} is missing, though ${present.at} came`;
    }
  }
}

/** One browse shows a message once, even if it starts over on a new link. */
export function* browsedOnce({ browses }: History): Iterable<string> {
  for (const browse of browses) for (const [, duplicate] of duplicatesIn(browse)) yield whereIs(duplicate);
}

export function* allSettled({ streams, hangs }: History): Iterable<string> {
  yield* hangs;
  for (const stream of streams) {
    const index = stream.sends.findIndex(({ outcome }) => outcome === 'pending');
    if (index >= 0) yield `the send of ${labelOf(stream, index)}`;
  }
}

/** No send has a time limit, and every fault passes, so only the broker's settings or a transaction can make one fail. */
export function* noErrors({ errors, streams, broker }: History): Iterable<string> {
  const hasCause = ({ error, outcome, delay, transaction }: Send): boolean => {
    if (error.code === 'BROKER_FULL') return broker.refusesWhenFull;
    if (error.code === 'UNSUPPORTED') return delay > 0 && !broker.hasScheduler && outcome === 'not-sent';
    return transaction !== undefined && ['TRANSACTION_ROLLED_BACK', 'TRANSACTION_UNKNOWN'].includes(error.code);
  };
  yield* errors;
  for (const stream of streams) {
    for (const [index, send] of stream.sends.entries()) {
      if (send.error && !hasCause(send)) yield `${labelOf(stream, index)} ${send.error.code}: ${send.error.message}`;
    }
  }
}

export function nothingLeft({ leaks }: History): Iterable<string> {
  return leaks;
}

/** Each delivery of a message after its first in a place, with the one before it. */
function* duplicatesIn<T extends Delivery>(deliveries: readonly T[]): Iterable<[T, T]> {
  const latest = new Map<string, T>();
  for (const delivery of deliveries) {
    const earlier = latest.get(whereIs(delivery));
    latest.set(whereIs(delivery), delivery);
    if (earlier) yield [earlier, delivery];
  }
}

function secondCopiesIn(dispatches: readonly Dispatch[]): [Dispatch, Dispatch][] {
  return [...duplicatesIn(dispatches)].filter(([earlier, later]) => earlier.copy !== later.copy);
}

/** What holds in any topology. */
export const BASIC_RULES: readonly Rule[] = [noneLost, noneInvented, noneEarly, allSettled, noErrors, nothingLeft];

const ONE_STORE = [...BASIC_RULES, orderKept, handledOnce, deadLettersEarned, transactionsAtomic, browsedOnce];

/** What holds for the uniform workload where all the brokers share one store. */
export const ONE_STORE_RULES: readonly Rule[] = [...ONE_STORE, storedOnce];

/** The same for a mixed workload. */
export const MIXED_RULES: readonly Rule[] = [...ONE_STORE, storedOnceUnlessInDoubt];

/** The breaches of each rule that was broken, by its name. */
export function check(history: History, rules: readonly Rule[]): Record<string, string[]> {
  const results = rules.map((rule) => [rule.name, [...rule(history)]] as const);
  return Object.fromEntries(results.filter(([, breaches]) => breaches.length > 0));
}

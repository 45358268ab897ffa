// What the contract promises for one message. For a plain one, that is everything: no loss, its order, and one copy.
import { type Delivery, type Dispatch, type History, labelOf, parseLabel, type Send, sendOf } from './history.ts';

const RESTARTS = ['kill', 'restart'];
/** A broker also counts a dispatch to a link that has just been cut, which the wiretap never sees. */
const UNSEEN_DISPATCHES = 2;

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

function restartedBetween({ strikes }: History, start: number, end: number): boolean {
  return strikes.some(({ kind, from, to }) => RESTARTS.includes(kind) && from <= end && to >= start);
}

export function hasExpiredBy({ ttl, sentAt }: Send, time: number): boolean {
  return ttl > 0 && sentAt + ttl <= time;
}

/** Names the messages of a stream among which this one keeps its order in a place. Undefined if it has no order there. */
export function sequenceOf({ places, broker }: History, place: string, stream: string, send: Send): string | undefined {
  const { isRelayed, isPrioritized, isSubscription, failuresStepAside } = places[place] ?? {};
  if (isSubscription && broker.withholdsFromSubscriptions) return undefined;
  // ActiveMQ may redeliver in another order after a link was lost in a transaction.
  if (send.delay > 0 || isRelayed || broker.isBridged || (send.failures > 0 && failuresStepAside)) return undefined;
  // ActiveMQ has a cursor for persistent messages and another for the rest, and reads them in turn.
  return `${stream} ${place} ${send.persistent} ${isPrioritized || broker.prioritizesAll ? send.priority : ''}`;
}

/**
 * Whether the broker may have come to hold a second copy. One that is restarted forgets the ids that it has seen, and its
 * audit never covers non-persistent or scheduled messages. Its scheduler fires a job before it removes it. And after
 * a store's error the client bypasses the audit, which may remember what the store does not hold.
 */
export function mayBeDoubled(history: History, send: Send): boolean {
  const { persistent, delay, writes, sentAt, settledAt = history.endedAt } = send;
  if (delay > 0 && restartedBetween(history, sentAt, history.endedAt)) return true;
  if (writes.slice(0, -1).some(({ link }) => history.failedLinks.includes(link))) return true;
  return writes.length > 1 && (!persistent || delay > 0 || restartedBetween(history, writes[0].at, settledAt));
}

/** The client never lets a broker drop the resend of what it copies, since the copying may have stopped part way. */
export function mayBeCopiedTwice(history: History, label: string): boolean {
  const { name, index } = parseLabel(label);
  const stream = history.streams.find((candidate) => candidate.name === name);
  return stream?.isCopied === true && stream.sends[index]?.writes.length > 1;
}

/**
 * Whether the broker sent `passer` on a link that had not yet carried `label`, because it still counted that as delivered
 * on a lost one. Its next dispatch then says so.
 */
export function wasRequeuedLate({ broker, dispatches }: History, label: string, passer: string): boolean {
  if (!broker.requeuesLate) return false;
  const both = dispatches.filter((each) => each.label === label || each.label === passer);
  return both.some(({ label: sent, link }, index) => {
    const isOwn = (other: Dispatch): boolean => other.label === label;
    if (sent !== passer || both.slice(0, index).some((other) => isOwn(other) && other.link === link)) return false;
    return both.slice(index).find(isOwn)?.redeliveryCounter > 0;
  });
}

/**
 * Whether a prioritized queue took back both messages, and then only `label` again: newer ones of a higher priority had
 * filled the rest of the next consumer's prefetch. ActiveMQ puts what it takes back last.
 */
export function wasReturnedMoreOften(
  { places, dispatches }: History,
  { label, place }: Delivery,
  passer: string,
): boolean {
  if (!places[place]?.isPrioritized) return false;
  const both = dispatches.filter((each) => each.label === label || each.label === passer);
  return both.some(({ label: sent, redeliveryCounter: count }, index) => {
    const next = both.slice(index).find((other) => other.label === label);
    return sent === passer && count > 0 && next?.redeliveryCounter > count;
  });
}

/** Whether the broker's own retries, each of which stores the message again, account for a second copy. */
export function isRetriedByBroker({ broker, failed }: History, label: string): boolean {
  return broker.redeliveries !== undefined && failed.some((failure) => failure.label === label);
}

/** Whether its handler really failed as often as is allowed. */
export function hasUsedItsTries({ broker, places, failed, dispatches }: History, label: string): boolean {
  const failures = failed.filter((failure) => failure.label === label);
  if (failures.length === 0) return false;
  const { place } = failures[0];
  if (broker.redeliveries === undefined) return failures.length > places[place].redeliveries;
  // The broker's count also rises with each lost link, which no client can help. But each retry must reach the handler.
  const seen = dispatches.filter((dispatch) => dispatch.label === label && dispatch.place === place);
  const isOverLimit = seen.some(({ redeliveryCounter }) => redeliveryCounter >= broker.redeliveries);
  return isOverLimit && failures.length >= new Set(seen.map(({ copy }) => copy)).size;
}

/**
 * Whether the broker itself dead-lettered it for lost links, where the client had to hold it: under a prefetch that it was
 * given, or after a handler had had it.
 */
export function wasWornOut(history: History, label: string, place: string): boolean {
  const { broker, places, deadLetters, dispatches, handled, failed } = history;
  if (!broker.deliveryLimit) return false;
  const isOwn = (each: Delivery): boolean => each.label === label && each.place === place;
  const least = broker.deliveryLimit - 1 - UNSEEN_DISPATCHES;
  return (
    deadLetters.some((letter) => letter.label === label && letter.cause === 'undefined') &&
    dispatches.some((each) => each.label === label && each.redeliveryCounter >= least) &&
    (places[place]?.hasFixedPrefetch === true || handled.some(isOwn) || failed.some(isOwn))
  );
}

/** Whether a broker restarted after a retry had scheduled a copy. Its scheduler fires a job before it removes it. */
export function restartedAfterRetry(history: History, label: string, place: string): boolean {
  if (!history.places[place]?.reschedules) return false;
  const failure = history.failed.find((each) => each.label === label && each.place === place);
  return failure !== undefined && restartedBetween(history, failure.at, history.endedAt);
}

/** ActiveMQ removes a job once it has fired, even if its message is only set aside in memory, at a full destination. */
function mayHaveFiredAtFullPlace(history: History, { label, place, send: { delay, sentAt } }: Absence): boolean {
  const restartedAfterDelay = delay > 0 && restartedBetween(history, sentAt + delay, history.endedAt);
  if (!restartedAfterDelay && !restartedAfterRetry(history, label, place)) return false;
  const { isSubscription, isRelayed } = history.places[place] ?? {};
  const namesPlace = (line: string): boolean => isSubscription || isRelayed || line.includes(place);
  return history.warnings.some((line) => /memory limit .*reached/i.test(line) && namesPlace(line));
}

export interface Absence {
  readonly label: string;
  readonly place: string;
  readonly send: Send;
}

/** The confirmed messages that a place should have had, and did not. */
export function absences(history: History): Absence[] {
  const keyOf = ({ label, place }: Pick<Delivery, 'label' | 'place'>): string => `${label} ${place}`;
  const arrivals = groupBy(history.handled.concat(history.audited), keyOf);
  const failures = new Set(history.failed.map(keyOf));
  const deadLetters = new Set(history.deadLetters.map(({ label }) => label));
  const found: Absence[] = [];

  for (const stream of history.streams) {
    for (const place of stream.places) {
      // A message was due when the next of its sequence arrived, so only what happened before then excuses it.
      const nextArrivals = new Map<string | undefined, number>();
      const inPlace: Absence[] = [];
      for (let index = stream.sends.length - 1; index >= 0; index--) {
        const [send, label] = [stream.sends[index], labelOf(stream, index)];
        const sequence = sequenceOf(history, place, stream.name, send);
        const arrival = arrivals.get(keyOf({ label, place }))?.[0];
        if (arrival && sequence) nextArrivals.set(sequence, arrival.at);
        if (arrival || send.outcome !== 'confirmed') continue;

        const dueAt = nextArrivals.get(sequence) ?? history.endedAt;
        if (hasExpiredBy(send, dueAt) || mayHaveFiredAtFullPlace(history, { label, place, send })) continue;
        // ActiveMQ keeps no non-persistent message through a restart, for an absent subscriber, or as a dead letter.
        const isVolatile = history.places[place]?.isSubscription || restartedBetween(history, send.sentAt, dueAt);
        if (!send.persistent && isVolatile) continue;
        const wasGivenUp = failures.has(keyOf({ label, place })) && hasUsedItsTries(history, label);
        if (wasGivenUp && (deadLetters.has(label) || !send.persistent)) continue;
        if (wasWornOut(history, label, place)) continue;
        inPlace.push({ label, place, send });
      }
      for (const absence of inPlace.reverse()) found.push(absence);
    }
  }
  return found;
}

/** The send behind a delivery, if it was meant for that place. */
export function sourceOf(history: History, { label, place }: Delivery): Send | undefined {
  const { name } = parseLabel(label);
  const isForPlace = history.streams.some((stream) => stream.name === name && stream.places.includes(place));
  return isForPlace ? sendOf(history, label) : undefined;
}

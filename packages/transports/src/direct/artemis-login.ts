import type { SteadywireError } from '@steadywire/errors';
import type { Identity } from '../identity.ts';
import type { BrokerDescription } from '../transport.ts';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
/** Artemis's own limit on a silent connection is at most 30 s by default, but it can be turned off. */
const MAX_WAIT = 60_000;
const CLEAR_UP_TIME = 250;

/** When each client was first refused over its old connection. */
const refusedSince = new WeakMap<Identity, number>();
/** When each client last gave up on a login that had no response. */
const abandonedAt = new WeakMap<Identity, number>();

/**
 * Artemis's broker id is a UUID, which a Classic broker can be given too. It advertises a bare address, or in older
 * releases `tcp:///host:port`, where Classic has a URI.
 */
export function isArtemis({ id = '', advertisedUri = 'tcp://unknown' }: BrokerDescription): boolean {
  return UUID.test(id) && !/:\/\/[^/]/.test(advertisedUri);
}

/**
 * Artemis lets a client that says it is returning in beside its old connection, which keeps its durable subscriptions
 * and prefetch, and later takes its temporary queues along. A client that does not say so is refused until that is gone.
 */
export function mayOverlap(identity: Identity): boolean {
  return performance.now() - (refusedSince.get(identity) ?? Number.POSITIVE_INFINITY) > MAX_WAIT;
}

/** Call for each first login that fails, on any broker, since one can be lost before the broker has said what it is. */
export function noteFirstLoginFailure(identity: Identity, { code }: SteadywireError): void {
  if (code === 'TIMEOUT' || code === 'CONNECTION_LOST') abandonedAt.set(identity, performance.now());
}

/** Whether Artemis may have refused a first login over an earlier one of this very client, whose response never came. */
export function mayBeOwnLogin(identity: Identity, { code }: SteadywireError): boolean {
  const age = performance.now() - (abandonedAt.get(identity) ?? Number.NEGATIVE_INFINITY);
  return code === 'CLIENT_ID_IN_USE' && age < MAX_WAIT;
}

/**
 * Returns how long to wait before restoring anything. Artemis frees a client id first, and gives no sign when it has
 * put the old consumers' messages back. A new consumer that comes sooner is sent later ones ahead of them.
 */
export function noteLoginResult(
  identity: Identity,
  refusal: SteadywireError | undefined,
  isReturning: boolean,
): number {
  if (!refusal) return refusedSince.delete(identity) || isReturning ? CLEAR_UP_TIME : 0;
  if (refusal.code === 'CLIENT_ID_IN_USE' && !refusedSince.has(identity)) refusedSince.set(identity, performance.now());
  return 0;
}

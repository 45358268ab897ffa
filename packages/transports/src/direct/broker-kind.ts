import type { SteadywireError } from '@steadywire/errors';
import type { Identity } from '../identity.ts';
import type { BrokerDescription } from '../transport.ts';
import { isArtemis, mayBeOwnLogin, mayOverlap, noteLoginResult } from './artemis-login.ts';

/** What a kind of broker needs up to the end of the login. From then on, the `Dialect` of that name takes over. */
export interface BrokerKind {
  readonly name: 'classic' | 'artemis';
  /** Replaces what its handshake says. */
  readonly description: Partial<BrokerDescription>;
  /** Whether it forgets a connection id that is taken over from a socket with several logins. */
  readonly forgetsSharedLogin: boolean;
  /** Whether a returning client should log in as a new one. */
  hidesReturn(identity: Identity): boolean;
  /** Returns how many milliseconds to wait before anything is restored. */
  noteLoginResult(identity: Identity, refusal: SteadywireError | undefined, isReturning: boolean): number;
  /** Whether a first login may have been refused over an abandoned one of this very client, and so may work later. */
  mayBeOwnLogin(identity: Identity, refusal: SteadywireError): boolean;
}

const CLASSIC: BrokerKind = {
  name: 'classic',
  description: {},
  forgetsSharedLogin: true,
  hidesReturn: () => false,
  noteLoginResult: () => 0,
  mayBeOwnLogin: () => false,
};

const ARTEMIS: BrokerKind = {
  name: 'artemis',
  // Artemis borrows Classic's handshake, so the version there is that of Classic's library.
  description: { product: 'ActiveMQ Artemis', version: undefined },
  forgetsSharedLogin: false,
  hidesReturn: (identity) => !mayOverlap(identity),
  noteLoginResult,
  mayBeOwnLogin,
};

/** The one place where a connection's kind is decided. A broker that has not said what it is counts as Classic. */
export function kindOf(broker: BrokerDescription): BrokerKind {
  return isArtemis(broker) ? ARTEMIS : CLASSIC;
}

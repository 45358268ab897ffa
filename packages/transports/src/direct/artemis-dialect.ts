import type { BrokerDescription } from '../transport.ts';
import type { Dialect } from './dialect.ts';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/**
 * Artemis borrows Classic's handshake, product name included. Its broker id is a UUID, which a Classic broker can be
 * given too, and it advertises a bare address where Classic has a URI.
 */
export function isArtemis({ id = '', advertisedUri = '://' }: BrokerDescription): boolean {
  return UUID.test(id) && !advertisedUri.includes('://');
}

/** Artemis shares disk syncs among pipelined sends, and drops a resend only if it has that very id. */
export const ARTEMIS_DIALECT: Dialect = {
  allowsGroupCommit: false,
  mayPipeline: () => true,
  checkSupport: () => undefined,
  planResend: () => ({ checksSequence: false, hasNewId: false }),
};

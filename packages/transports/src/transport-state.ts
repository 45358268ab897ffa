/**
 * Where a transport stands.
 *
 *     new -> connecting -> connected <-> interrupted
 *      '---------'------------'--------------'--> closing -> closed
 *
 * Only a composite is ever `interrupted`. Any state may also go straight to `closed`.
 */
export type TransportState = 'new' | 'connecting' | 'connected' | 'interrupted' | 'closing' | 'closed';

export type TransportInput = 'connect' | 'up' | 'down' | 'close' | 'end';

const TRANSITIONS: Record<TransportState, Partial<Record<TransportInput, TransportState>>> = {
  new: { connect: 'connecting', close: 'closing', end: 'closed' },
  connecting: { up: 'connected', close: 'closing', end: 'closed' },
  connected: { down: 'interrupted', close: 'closing', end: 'closed' },
  interrupted: { up: 'connected', close: 'closing', end: 'closed' },
  closing: { end: 'closed' },
  closed: {},
};

/** The state after an input, or undefined where the input changes nothing, as when an outage is noticed twice. */
export function nextState(state: TransportState, input: TransportInput): TransportState | undefined {
  return TRANSITIONS[state][input];
}

import type * as openwire from '@steadywire/openwire';
import type * as transports from '@steadywire/transports';

export type { Command } from '@steadywire/openwire';
export { formatDestination, formatId } from '@steadywire/openwire';
export type {
  AgentPlugin,
  BrokerDescription,
  BrokerTransaction,
  MemberStatus,
  Observer,
  OnResponse,
  Plugin,
  Plugins,
  Retry,
  StreamPlugin,
  Transport,
  TransportEvents,
  TransportPlugin,
  TransportState,
  TransportStatus,
} from '@steadywire/transports';
export { TransportFilter } from '@steadywire/transports';
export type { CustomUri } from '@steadywire/uri';

// Aliases, because the bundled types would present a class that is exported as a type as a value too.
/** Names a transaction in OpenWire's commands. */
export type LocalTransactionId = openwire.LocalTransactionId;
/** A message as OpenWire carries it. */
export type WireMessage = openwire.Message;
/** The sends that wait for a connection. A layer only passes it on. */
export type SendQueue = transports.SendQueue;

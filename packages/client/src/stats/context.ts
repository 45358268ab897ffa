import type { OpenEmbedded } from '@steadywire/transports';
import type { UriNode } from '@steadywire/uri';
import type { ConnectOptions } from '../connect-options.ts';
import type { BrokerAccess } from './exchange.ts';

/** What statistics need of a client: its link, and what it takes to open another to a fanout's brokers. */
export interface StatsContext extends BrokerAccess {
  readonly tree: UriNode;
  readonly options: ConnectOptions;
  readonly openEmbedded: OpenEmbedded | undefined;
}

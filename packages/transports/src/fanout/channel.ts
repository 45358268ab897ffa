import type { Transport } from '../transport.ts';

/** The way for commands to one member, for as long as the member keeps one failover, which restores them. */
export interface Channel extends Pick<Transport, 'send' | 'cancel'> {
  readonly name: string;
  /** Also true of a nested fanout that has too few brokers to publish, but can still be read. */
  hasLink(): boolean;
}

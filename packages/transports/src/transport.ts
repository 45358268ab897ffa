import type { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import type { EventEmitter } from 'eventemitter3';

/** The broker at the other end, as it describes itself. */
export interface BrokerDescription {
  /** Unique to one run of one broker. */
  readonly id: string | undefined;
  readonly name: string | undefined;
  /** The address that the broker advertises, which may differ from the one dialled. */
  readonly advertisedUri: string | undefined;
  /** Such as `ActiveMQ`. */
  readonly product: string | undefined;
  /** Such as `5.17.2`. */
  readonly version: string | undefined;
}

/** A round of attempts to connect that failed, and will be followed by another. */
export interface Retry {
  /** How many rounds have failed in this outage. */
  readonly attempt: number;
  /** Names the last failure of each address. */
  readonly cause: SteadywireError;
  /** The longest wait before the next round, in milliseconds. Jitter may shorten it. */
  readonly delay: number;
}

/** One broker of a fanout. */
export interface MemberStatus {
  /** Its address, or those of a nested composite, without options or secrets. */
  readonly uri: string;
  /** `unlisted` is down and no longer reported by its agent; `failed` is given up for good. */
  readonly state: 'connecting' | 'connected' | 'interrupted' | 'unlisted' | 'failed';
  /** Whether it serves the consumers, and the sends that are not fanned out. */
  readonly isPrimary: boolean;
  /** The broker, while it is connected. */
  readonly broker: BrokerDescription | undefined;
  /** Why it is not connected. */
  readonly cause: SteadywireError | undefined;
  /** How many fanned-out messages it has yet to confirm. */
  readonly lag: number;
  /** Their bytes, each counting 1 KiB more than its body and properties. */
  readonly lagBytes: number;
  /** How many it was skipped for, or refused, in all. */
  readonly missed: number;
}

/** What a transport can say of itself at once. */
export interface TransportStatus {
  /** The address in use, without options or secrets. Absent while there is no link. */
  readonly uri?: string | undefined;
  /** The broker in use. */
  readonly broker?: BrokerDescription | undefined;
  /** The last failed round of the present outage. */
  readonly retry?: Retry | undefined;
  /** Each broker of a fanout. */
  readonly members?: readonly MemberStatus[] | undefined;
}

/** What a transport tells the layer above it. */
export interface TransportEvents {
  /** The broker sent something other than an answer. */
  command: [command: Command];
  /**
   * A command with `responseRequired` has its answer; `command` is the object that was given to `send`. A message's
   * error is a `SendError`. It may fire during `send`, and also fires for any command that could not be written,
   * or that was restored on a new link and refused there.
   */
  answer: [command: Command, error: SteadywireError | undefined];
  /** What belonged to the link is void: its deliveries, pulls and open transactions. */
  reset: [];
  /** An outage began. Once per outage. */
  interrupted: [event: { readonly uri: string; readonly cause: SteadywireError }];
  /** The outage is over, and producers and consumers are back. */
  resumed: [event: { readonly uri: string }];
  /** A round of attempts failed. */
  retrying: [retry: Retry];
  /** Something went wrong that needs no action from the layer above, but must not pass in silence. */
  warning: [warning: SteadywireError];
}

/**
 * A way to a broker. A plain link and every composite look the same from above, so they stack in any order.
 * A transport is used once. Callers pass the same id object for a producer each time, and never change a sent command.
 */
export interface Transport extends EventEmitter<TransportEvents> {
  readonly status: TransportStatus;
  /** Resolves with the reason once the transport has ended. What is unanswered by then gets no answer. */
  readonly closed: Promise<SteadywireError>;
  /** Reaches a broker without logging in, so that several can be tried at once or kept as spares. May be skipped. */
  dial(): Promise<void>;
  /** Dials unless that is done, and logs in. A failure of either ends the transport. */
  connect(): Promise<void>;
  /** Never throws or waits. The caller bounds how much is unanswered. */
  send(command: Command): void;
  /** Stops trying to deliver an unanswered command. True if no broker has seen it. Works after the end too. */
  withdraw(command: Command): boolean;
  /** Says goodbye to the broker and ends. The caller bounds the wait, with `destroy`. */
  close(): Promise<void>;
  /** Ends at once. */
  destroy(cause: SteadywireError): void;
}

import type { SteadywireError } from '@steadywire/errors';
import type { Command, LocalTransactionId, Message } from '@steadywire/openwire';
import type { EventEmitter } from 'eventemitter3';
import type { SendQueue } from './sending/send-queue.ts';
import type { TransportState } from './transport-state.ts';

/** The broker at the other end, as it describes itself. */
export interface BrokerDescription {
  /** Unique to one run of one broker. */
  readonly id: string | undefined;
  /** Its `brokerName`. */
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
  /** Whether it takes the sends that are not fanned out, and serves the consumers of fanned-out queues. */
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
  /** The address in use, without options or secrets. Absent while there is no connection. */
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
  /** The broker sent something other than a response, such as a message for a consumer. */
  command: [command: Command];
  /** For observers: the broker has confirmed or refused a request, or a send outside a transaction. */
  response: [command: Command, error: SteadywireError | undefined];
  /** The connection was replaced, so its deliveries, pulls and open transactions are void. */
  reset: [];
  /** An outage began. Once per outage. */
  interrupted: [event: { readonly uri: string; readonly cause: SteadywireError }];
  /** The outage is over, and the consumers are back. */
  resumed: [event: { readonly uri: string }];
  /** A round of attempts failed. */
  retrying: [retry: Retry];
  /** Something went wrong that needs no action from the layer above, but must not pass in silence. */
  warning: [warning: SteadywireError];
  /** The transport has ended. Fires once, before its pending requests are given the cause. */
  closed: [cause: SteadywireError];
}

/** Gets the result of one command: nothing for success. */
export type OnResponse = (error: SteadywireError | undefined) => void;

/** One transaction on one connection, which it never outlives. */
export interface BrokerTransaction {
  /** Begins it on the broker, unless that is done, and gives the id for its acknowledgements. */
  open(): LocalTransactionId;
  /** Rejects if the broker would take the message but not do what it asks. Undefined where that is known to be fine. */
  checkSupport(message: Message): Promise<void> | undefined;
  /**
   * Writes messages, and resolves once the broker has taken them all. With `mayBlock` they share one disk sync, and a
   * full destination blocks the whole connection. Without it, that rolls the transaction back: see `isRetryable`.
   */
  write(messages: readonly Message[], mayBlock: boolean): Promise<void>;
  /** Writes the last messages as `write` does, and commits. */
  commit(messages: readonly Message[], mayBlock: boolean): Promise<void>;
  /** Rolls back, unless the commit has been sent. Safe to repeat. */
  rollback(): void;
  /** After a rejection: whether the broker may have committed all the same. */
  readonly isInDoubt: boolean;
  /** After a rejection: whether it met a full destination that has room again, so that a new transaction may work. */
  readonly isRetryable: boolean;
}

/**
 * A way to a broker. One connection and every composite look the same from above, so they stack in any order.
 * A transport is used once. What it is given before `connect` has resolved waits for that.
 */
export interface Transport extends EventEmitter<TransportEvents> {
  /** Changes before the event that announces the change. */
  readonly state: TransportState;
  /** The broker in use, or why there is none. */
  readonly status: TransportStatus;
  /** Resolves with the cause once the transport has ended. */
  readonly closed: Promise<SteadywireError>;
  /** Reaches a broker without logging in, so that several can be tried at once or kept as backups. May be skipped. */
  dial(): Promise<void>;
  /** Dials unless that is done, and logs in. A failure of either ends the transport. */
  connect(): Promise<void>;
  /** Takes sends from the queue whenever it has room. When it ends, it leaves the unconfirmed ones waiting there. */
  takeFrom(queue: SendQueue): void;
  /**
   * Sends any command but a message. Never throws or waits. If the command has `responseRequired`, `onResponse` is
   * called once, perhaps during this call, and again if a later connection refuses to restore what the command made.
   */
  send(command: Command, onResponse?: OnResponse): void;
  /** Stops waiting for the response to a command, and stops resending it. */
  cancel(command: Command): void;
  /** Makes a transaction on the present connection. Throws if there is none, or if the transport can have none. */
  begin(): BrokerTransaction;
  /** Takes no more sends, waits for those in flight, and disconnects. The caller bounds the wait, with `destroy`. */
  close(): Promise<void>;
  /** Ends at once. */
  destroy(cause: SteadywireError): void;
}

// A connection gets one try at a password, and can name only its own consumers, producers, transactions and
// subscriptions. Only the same user can take over its id.

import { SteadywireError } from '@steadywire/errors';
import {
  type BrokerInfo,
  type Command,
  ConnectionError,
  type ConnectionInfo,
  ExceptionResponse,
  type Frame,
  type RemoveInfo,
  Response,
} from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import type { DispatchOutput } from '../delivery/consumer.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import { type Done, refuse, toThrowable } from '../refusal.ts';
import { logIn, type SecurityConfig, type User } from '../security.ts';
import type { BrokerStatus } from '../status.ts';
import type { ConnectionContext, ContextOptions } from './connection-context.ts';
import type { Login, Logins } from './logins.ts';

/** Past this many responses that a peer has not read, the broker stops reading its commands. */
const MAX_UNREAD_RESPONSES = 10_000;
/** A Java client reports a refused login properly only if the link stays up for a moment after the response. */
const LINGER_AFTER_REFUSAL = 1000;
const MAX_FURTHER_LOGINS = 64;

/** What a connection talks through: a `Link`, or something in this process. */
export interface Channel {
  /** While true, no messages are dispatched. Call `TransportConnection.drained` when it turns false. */
  readonly congested: boolean;
  /** The frame and its message are reused, so copy what is kept. It must not call the connection back at once. */
  write(frame: Frame): void;
  pause(): void;
  resume(): void;
  destroy(cause: SteadywireError): void;
}

export interface ConnectionOptions {
  /** False for the local end of one of this broker's own bridges, which is trusted more than a remote bridge. */
  readonly isRemote?: boolean;
  readonly allowsLinkStealing?: boolean;
}

export interface ConnectionParts {
  readonly config: SecurityConfig;
  readonly status: BrokerStatus;
  readonly messages: MessageManager;
  readonly logins: Logins;
  readonly createContext: (options: ContextOptions) => ConnectionContext;
}

export type CreateConnection = (channel: Channel, options?: ConnectionOptions) => TransportConnection;

export interface ConnectionEvents {
  /** Its ConnectionInfo was accepted, and the response has been written. */
  login: [info: ConnectionInfo];
  closed: [];
}

/** The broker's end of one channel: logs a client in and out, responds to its commands, and applies back-pressure. */
export class TransportConnection extends EventEmitter<ConnectionEvents> implements DispatchOutput {
  /** The peer's BrokerInfo, if it is another broker's bridge. It is not authenticated before `login`. */
  bridge: BrokerInfo | undefined;
  /** Called with each command after the login. If it returns true, the connection skips that command. */
  intercept: ((command: Command) => boolean) | undefined;
  readonly #channel: Channel;
  readonly #parts: ConnectionParts;
  readonly #options: ConnectionOptions;
  #context: ConnectionContext | undefined;
  #state: 'open' | 'refused' | 'closed' = 'open';
  #isPaused = false;
  #unreadResponses = 0;
  #linger: NodeJS.Timeout | undefined;
  /** Further logins on this link, by connection id. Here they can only send. */
  readonly #senders = new Map<string, ConnectionContext>();
  /** A logout that waits for blocked sends. */
  #pendingLogout: (() => void) | undefined;

  constructor(parts: ConnectionParts, channel: Channel, options: ConnectionOptions = {}) {
    super();
    this.#parts = parts;
    this.#channel = channel;
    this.#options = options;
  }

  /** Undefined while nobody is logged in. */
  get context(): ConnectionContext | undefined {
    return this.#context;
  }

  get isBlocked(): boolean {
    return this.#channel.congested || this.#parts.status.isStopping;
  }

  /** Processes a command, and responds if it asks for that or fails. A message is kept without being copied. */
  handle(command: Command): void {
    if (this.#state === 'closed' || this.#parts.status.isStopping) return;
    if (this.#context && this.intercept?.(command)) return;
    const { commandId: correlationId, responseRequired } = command;
    const done: Done = (error) => {
      if (!error && !responseRequired) return;
      const exception = error ? toThrowable(error) : undefined;
      if (!exception) this.#respond(Response.create({ correlationId }));
      else if (responseRequired) this.#respond(ExceptionResponse.create({ correlationId, exception }));
      else this.#respond(ConnectionError.create({ exception }));
    };
    try {
      this.#process(command, done);
    } catch (error) {
      done(error);
    }
    this.#applyBackPressure();
  }

  send(frame: Frame): void {
    if (this.#state === 'closed') return;
    try {
      this.#channel.write(frame);
    } catch (error) {
      this.#parts.status.warn(`A ${frame.kind} could not be sent`, error);
    }
  }

  /** Call when the channel is no longer congested. */
  drained(): void {
    this.#unreadResponses = 0;
    this.#context?.consumers.wakeAll();
    this.#applyBackPressure();
  }

  /** Releases the client's consumers, transactions and temporary destinations, and closes the channel. Idempotent. */
  close(reason: string = 'The broker closed the connection'): void {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    clearTimeout(this.#linger);
    this.#logOut();
    this.#channel.destroy(new SteadywireError('CLOSED', reason));
    this.emit('closed');
  }

  #process(command: Command, done: Done): void {
    const context = this.#context;
    if (command.kind === 'ConnectionInfo') {
      this.#logIn(command, done);
    } else if (command.kind === 'ShutdownInfo') {
      this.#parts.messages.afterWrites(() => setImmediate(() => this.close()));
    } else if (command.kind === 'BrokerInfo') {
      if (context || this.bridge) refuse('PROTOCOL_ERROR', 'BrokerInfo must come first, and once');
      if (command.networkConnection) this.bridge = command;
      done();
    } else if (command.kind === 'RemoveInfo' && command.objectId.kind === 'ConnectionId') {
      this.#logOutAfterSends(command, done);
    } else if (context) {
      (this.#senderOf(command) ?? context).handle(command, done);
    } else if (command.kind === 'ConnectionControl' || command.kind === 'BrokerSubscriptionInfo') {
      done();
    } else {
      refuse('AUTHENTICATION_FAILED', 'User is not authenticated.');
    }
  }

  #senderOf(command: Command): ConnectionContext | undefined {
    if (this.#senders.size === 0) return undefined;
    if (command.kind === 'SessionInfo') return this.#senders.get(command.sessionId.connectionId);
    if (command.kind === 'Message' || command.kind === 'ProducerInfo')
      return this.#senders.get(command.producerId.connectionId);
    if (command.kind !== 'RemoveInfo' || command.objectId.kind === 'ConnectionId') return undefined;
    return this.#senders.get(command.objectId.connectionId);
  }

  #logIn(info: ConnectionInfo, done: Done): void {
    const { value: id } = info.connectionId;
    if (id === this.#context?.info.connectionId.value || this.#senders.has(id)) {
      done();
      return;
    }
    const context = this.#admit(info);
    if (this.#context) {
      this.#senders.set(id, context);
      // The login has ended any other connection of its id. The response waits for that one's last commit.
      this.#parts.messages.afterWrites(done);
      return;
    }
    this.#context = context;
    done();
    this.emit('login', info);
  }

  #admit(info: ConnectionInfo): ConnectionContext {
    try {
      if (this.#state === 'refused') refuse('AUTHENTICATION_FAILED', 'A login has already been refused on this link');
      if (this.#senders.size >= MAX_FURTHER_LOGINS)
        refuse('BROKER_FULL', `A link may have ${MAX_FURTHER_LOGINS} further logins`);
      if (info.clientId !== null && this.#hasClientId(info.clientId))
        refuse('CLIENT_ID_IN_USE', `Client: ${info.clientId} already connected`);
      const user = logIn(this.#parts.config, info.userName, info.password);
      info.password = null;
      this.#parts.logins.add(this.#loginFor(info, user), this.#options.allowsLinkStealing ?? false);
      const onProgress = (): void => this.#applyBackPressure();
      const bridge = this.bridge && (this.#options.isRemote ? 'remote' : 'local');
      return this.#parts.createContext({ info, user, bridge, output: this, onProgress });
    } catch (error) {
      this.#state = 'refused';
      this.#linger ??= setTimeout(() => this.close(), LINGER_AFTER_REFUSAL);
      throw error;
    }
  }

  /** Stealing it would close this very link. */
  #hasClientId(clientId: string): boolean {
    return [this.#context, ...this.#senders.values()].some((context) => context?.info.clientId === clientId);
  }

  #loginFor(info: ConnectionInfo, user: User): Login {
    return {
      info,
      user,
      link: this,
      remoteBrokerId: this.bridge?.brokerId?.value,
      close: (reason) => this.close(reason),
      cancelBlockedSends: () =>
        (this.#senders.get(info.connectionId.value) ?? this.#context)?.sends.blockedSends.clear(),
    };
  }

  /** A client counts an async send as sent, so a clean logout waits until none is blocked. */
  #logOutAfterSends({ objectId, lastDeliveredSequenceId }: RemoveInfo, done: Done): void {
    const context = this.#context;
    if (context && objectId.value !== context.info.connectionId.value) {
      const sender = this.#senders.get(String(objectId.value));
      if (!sender) refuse('NOT_AUTHORIZED', `${objectId.value} is another connection`);
      this.#end(sender);
      this.#parts.messages.afterWrites(done);
      return;
    }
    this.#pendingLogout = () => {
      this.#logOut(lastDeliveredSequenceId);
      this.#parts.messages.afterWrites(done);
    };
    context?.consumers.removeAll(lastDeliveredSequenceId);
  }

  #logOut(lastDelivered?: number): void {
    const context = this.#context;
    this.#pendingLogout = undefined;
    if (!context) return;
    this.#context = undefined;
    for (const sender of this.#senders.values()) this.#end(sender);
    this.#end(context, lastDelivered);
  }

  #end(context: ConnectionContext, lastDelivered?: number): void {
    this.#senders.delete(context.info.connectionId.value);
    this.#parts.logins.remove(context.info);
    context.close(lastDelivered);
  }

  #respond(frame: Frame): void {
    if (this.#channel.congested) this.#unreadResponses++;
    this.send(frame);
  }

  #applyBackPressure(): void {
    const sends = this.#context?.sends;
    if (this.#pendingLogout && !sends?.hasBlockedAsyncSends) this.#pendingLogout();
    let mustPause = this.#unreadResponses > MAX_UNREAD_RESPONSES || (sends?.isOverloaded ?? false);
    for (const sender of this.#senders.values()) mustPause ||= sender.sends.isOverloaded;
    if (mustPause === this.#isPaused) return;
    this.#isPaused = mustPause;
    if (mustPause) this.#channel.pause();
    else this.#channel.resume();
  }
}

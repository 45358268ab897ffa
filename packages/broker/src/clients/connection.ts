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
import type { Core } from '../core.ts';
import type { Outlet } from '../delivery/consumer.ts';
import { type Done, refuse, toThrowable } from '../refusal.ts';
import { logIn } from '../security.ts';
import { Client } from './client.ts';

/** A peer that sends commands and does not read the answers is not read either, after this many. */
const MAX_UNREAD_ANSWERS = 10_000;
/** A Java client reports a refused login properly only if the link outlasts the answer for a moment. */
const LINGER_AFTER_REFUSAL = 1000;

/** What a connection talks through: a `Link`, or something in this process. */
export interface Channel {
  /** While true, no messages are dispatched. Call `Connection.drained` when it turns false. */
  readonly congested: boolean;
  /** The frame and its message are reused, so copy what is kept. It must not call the connection back at once. */
  write(frame: Frame): void;
  pause(): void;
  resume(): void;
  destroy(cause: SteadywireError): void;
}

export interface ConnectionOptions {
  /** False for the near end of one of this broker's own bridges, which is trusted further than a peer that says it is one. */
  readonly isRemote?: boolean;
  readonly allowsLinkStealing?: boolean;
}

export interface ConnectionEvents {
  /** Its ConnectionInfo was accepted, and has been answered. */
  login: [info: ConnectionInfo];
  closed: [];
}

/** The broker's end of one channel: logs a client in and out, answers its commands, and pushes back on it. */
export class Connection extends EventEmitter<ConnectionEvents> implements Outlet {
  /** How the peer introduced itself, if it is another broker's bridge. Nothing vouches for it before `login`. */
  bridge: BrokerInfo | undefined;
  /** Sees each command of a peer that has logged in, and takes it over by returning true. */
  intercept: ((command: Command) => boolean) | undefined;
  readonly channel: Channel;
  readonly #core: Core;
  readonly #options: ConnectionOptions;
  #client: Client | undefined;
  #state: 'open' | 'refused' | 'closed' = 'open';
  #isPaused = false;
  #unreadAnswers = 0;
  #linger: NodeJS.Timeout | undefined;
  /** A logout that waits for parked sends. */
  #leave: (() => void) | undefined;

  constructor(core: Core, channel: Channel, options: ConnectionOptions = {}) {
    super();
    this.#core = core;
    this.channel = channel;
    this.#options = options;
  }

  /** Undefined while nobody is logged in. */
  get client(): Client | undefined {
    return this.#client;
  }

  get isBlocked(): boolean {
    return this.channel.congested || this.#core.isStopping;
  }

  /** Carries out a command from the peer, and answers it if it asks or fails. A message is not copied. */
  handle(command: Command): void {
    if (this.#state === 'closed' || this.#core.isStopping) return;
    if (this.#client && this.intercept?.(command)) return;
    const { commandId: correlationId, responseRequired } = command;
    const done: Done = (error) => {
      if (!error && !responseRequired) return;
      const exception = error ? toThrowable(error) : undefined;
      if (!exception) this.#answer(Response.create({ correlationId }));
      else if (responseRequired) this.#answer(ExceptionResponse.create({ correlationId, exception }));
      else this.#answer(ConnectionError.create({ exception }));
    };
    try {
      this.#carryOut(command, done);
    } catch (error) {
      done(error);
    }
    this.#regulate();
  }

  send(frame: Frame): void {
    if (this.#state === 'closed') return;
    try {
      this.channel.write(frame);
    } catch (error) {
      this.#core.warn(`A ${frame.kind} could not be sent`, error);
    }
  }

  /** Call when the channel is no longer congested. */
  drained(): void {
    this.#unreadAnswers = 0;
    this.#client?.consumers.wakeAll();
    this.#regulate();
  }

  /** Gives up all that the client had, and closes the channel. Safe to repeat. */
  close(reason: string = 'The broker closed the connection'): void {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    clearTimeout(this.#linger);
    this.#logOut();
    this.channel.destroy(new SteadywireError('CLOSED', reason));
    this.emit('closed');
  }

  #carryOut(command: Command, done: Done): void {
    const client = this.#client;
    if (command.kind === 'ConnectionInfo') {
      this.#logIn(command, done);
    } else if (command.kind === 'ShutdownInfo') {
      this.#core.custody.afterWrites(() => setImmediate(() => this.close()));
    } else if (command.kind === 'BrokerInfo') {
      if (client || this.bridge) refuse('PROTOCOL_ERROR', 'BrokerInfo must come first, and once');
      if (command.networkConnection) this.bridge = command;
      done();
    } else if (command.kind === 'RemoveInfo' && command.objectId.kind === 'ConnectionId') {
      this.#leaveAfterSends(command, done);
    } else if (client) {
      client.handle(command, done);
    } else if (command.kind === 'ConnectionControl' || command.kind === 'BrokerSubscriptionInfo') {
      done();
    } else {
      refuse('AUTHENTICATION_FAILED', 'User is not authenticated.');
    }
  }

  #logIn(info: ConnectionInfo, done: Done): void {
    if (this.#client) {
      if (info.connectionId.value === this.#client.info.connectionId.value) done();
      else refuse('UNSUPPORTED', 'A link carries one connection at a time');
      return;
    }
    try {
      if (this.#state === 'refused') refuse('AUTHENTICATION_FAILED', 'A login has already been refused on this link');
      const user = logIn(this.#core.config, info.userName, info.password);
      info.password = null;
      this.#core.logins.claim(this, info, user, this.#options.allowsLinkStealing ?? false);
      const onProgress = (): void => this.#regulate();
      const bridge = this.bridge && (this.#options.isRemote ? 'remote' : 'own');
      this.#client = new Client(this.#core, { info, user, bridge, outlet: this, onProgress });
    } catch (error) {
      this.#state = 'refused';
      this.#linger ??= setTimeout(() => this.close(), LINGER_AFTER_REFUSAL);
      throw error;
    }
    done();
    this.emit('login', info);
  }

  /** A send that asked for no answer counts as made, so a client that closes in good order must not lose it. */
  #leaveAfterSends({ objectId, lastDeliveredSequenceId }: RemoveInfo, done: Done): void {
    const client = this.#client;
    if (client && objectId.value !== client.info.connectionId.value) {
      refuse('NOT_AUTHORIZED', `${objectId.value} is another connection`);
    }
    this.#leave = () => {
      this.#logOut(lastDeliveredSequenceId);
      this.#core.custody.afterWrites(done);
    };
    client?.consumers.removeAll(lastDeliveredSequenceId);
  }

  #logOut(lastDelivered?: number): void {
    const client = this.#client;
    this.#leave = undefined;
    if (!client) return;
    this.#client = undefined;
    this.#core.logins.release(client.info);
    client.close(lastDelivered);
  }

  #answer(frame: Frame): void {
    if (this.channel.congested) this.#unreadAnswers++;
    this.send(frame);
  }

  #regulate(): void {
    const intake = this.#client?.intake;
    if (this.#leave && !intake?.hasParkedUnconfirmable) this.#leave();
    const mustPause = this.#unreadAnswers > MAX_UNREAD_ANSWERS || (intake?.isOverloaded ?? false);
    if (mustPause === this.#isPaused) return;
    this.#isPaused = mustPause;
    if (mustPause) this.channel.pause();
    else this.channel.resume();
  }
}

import { SteadywireError } from '@steadywire/errors';
import type { Message } from '@steadywire/openwire';
import { restingTime } from '../backoff.ts';
import type { Identity } from '../identity.ts';
import type { OnResponse } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Producers } from './producers.ts';

/** Each costs the broker an authentication and an advisory. Sends beyond this many at once use the client's own login. */
const MAX_LOGINS = 16;

/** The clients that have had a send set aside. That outlives a reconnect, as a full destination does. */
const hadSendSetAside = new WeakSet<Identity>();
/** For each client, the addresses that took a login on a second socket and then refused it on the first. */
const refusingUris = new WeakMap<Identity, readonly string[]>();

/**
 * Chooses the login under which a persistent send goes.
 *
 * ActiveMQ stores a send that it has set aside from its destination's thread, while the connection's thread goes on.
 * The JDBC store gives both the one database connection of their login, where they lose each other's rows. A client
 * cannot tell which store a broker has. So once a send has been set aside, each goes under a further login that nothing
 * else is using, on the same socket.
 */
export class SendLogins {
  readonly #connection: BrokerConnection;
  readonly #own: Producers;
  readonly #idle: Producers[] = [];
  #loginsLeft: number;
  #loggingIn: Promise<void> | undefined;
  #failedTrials = 0;
  #restUntil = 0;

  constructor(connection: BrokerConnection, own: Producers) {
    this.#connection = connection;
    this.#own = own;
    this.#loginsLeft = refusingUris.get(connection.identity)?.includes(connection.endpoint.uri) ? 0 : MAX_LOGINS;
  }

  /** Starts a login if the next send needs one, and resolves when that has ended. No send waits if the last one failed. */
  prepare(): Promise<void> | undefined {
    if (!this.#isSeparating || this.#idle.length > 0) return undefined;
    if (!this.#loggingIn && this.#loginsLeft > 0 && performance.now() >= this.#restUntil)
      this.#loggingIn = this.#logIn().finally(() => {
        this.#loggingIn = undefined;
      });
    return this.#failedTrials === 0 ? this.#loggingIn : undefined;
  }

  /** Returns the error of a message that cannot be encoded. */
  write(message: Message, onResponse: OnResponse): SteadywireError | undefined {
    if (!this.#isSeparating) return this.#writeAndWatch(message, onResponse);
    const producers = this.#idle.pop();
    if (!producers) return this.#own.write(message, { onResponse });
    const unwritable = producers.write(message, {
      onResponse: (error) => {
        this.#idle.push(producers);
        onResponse(error);
      },
    });
    if (unwritable) this.#idle.push(producers);
    return unwritable;
  }

  get #isSeparating(): boolean {
    return hadSendSetAside.has(this.#connection.identity);
  }

  /** A send that a ping overtakes has been set aside. That does no harm until another command follows it. */
  #writeAndWatch(message: Message, onResponse: OnResponse): SteadywireError | undefined {
    const connection = this.#connection;
    let isAwaited = true;
    const unwritable = this.#own.write(message, {
      onResponse: (error) => {
        isAwaited = false;
        onResponse(error);
      },
    });
    if (unwritable) return unwritable;
    const onPingResponse: OnResponse = (loss) => {
      if (isAwaited && !loss) hadSendSetAside.add(connection.identity);
    };
    connection.beforeNextWrite = () => {
      if (isAwaited) connection.ping(onPingResponse);
    };
    return undefined;
  }

  async #logIn(): Promise<void> {
    const connection = this.#connection;
    const identity = connection.identity.createCompanion();
    // ActiveMQ ends a socket on which it refuses a login, and the password may have expired since the first.
    const failure = await connection.tryLoginElsewhere(identity);
    if (failure) return this.#onTrialFailed(failure);
    const refusal = await connection.addLogin(await identity.connectionInfo());
    if (connection.signal.aborted) return;
    if (refusal) return this.#onRefused(refusal);
    this.#loginsLeft--;
    this.#failedTrials = 0;
    this.#idle.push(this.#own.under(identity));
  }

  #onTrialFailed(cause: SteadywireError): void {
    this.#restUntil = performance.now() + restingTime(++this.#failedTrials);
    // More tries of a wrong password could lock the account.
    if (cause.code === 'AUTHENTICATION_FAILED') this.#loginsLeft = 0;
    else if (this.#failedTrials > 1) return;
    // If both sockets were cut, the reconnect starts afresh, and there is nothing to warn of.
    this.#connection.ping((loss) => {
      if (!loss) this.#warn(cause);
    });
  }

  /** ActiveMQ would end the socket two seconds later, with sends in flight. */
  #onRefused(refusal: SteadywireError): void {
    const { identity, endpoint } = this.#connection;
    refusingUris.set(identity, [...(refusingUris.get(identity) ?? []), endpoint.uri]);
    this.#warn(refusal);
    const reason = `${endpoint.uri} refused a further login for sends: ${refusal.message}`;
    this.#connection.destroy(new SteadywireError('CONNECTION_LOST', reason, { cause: refusal }));
  }

  #warn(cause: SteadywireError): void {
    const risk = 'If the broker has the JDBC store, sends that wait at a full queue can lose messages';
    const text = `A further login for sends failed: ${cause.message}. ${risk}`;
    this.#connection.emit('warning', new SteadywireError(cause.code, text, { cause }));
  }
}

import { SteadywireError } from '@steadywire/errors';
import type { Message } from '@steadywire/openwire';
import type { Identity } from '../identity.ts';
import type { OnResponse } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Producers } from './producers.ts';

/** Each costs the broker an authentication and an advisory. Sends beyond this many at once use the client's own login. */
const MAX_LOGINS = 16;

/**
 *     shared -> separate -> refused      once a send is set aside, and once the broker refuses a login
 */
type Mode = 'shared' | 'separate' | 'refused';

/** A client's mode outlives a reconnect, as a full destination does. */
const modes = new WeakMap<Identity, Mode>();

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
  #loginsLeft = MAX_LOGINS;
  #loggingIn: Promise<void> | undefined;

  constructor(connection: BrokerConnection, own: Producers) {
    this.#connection = connection;
    this.#own = own;
  }

  /** Starts a login if the next send needs one, and resolves when that has ended. */
  prepare(): Promise<void> | undefined {
    if (this.#mode !== 'separate' || this.#idle.length > 0) return undefined;
    if (!this.#loggingIn && this.#loginsLeft > 0)
      this.#loggingIn = this.#logIn().finally(() => {
        this.#loggingIn = undefined;
      });
    return this.#loggingIn;
  }

  /** Returns the error of a message that cannot be encoded. */
  write(message: Message, onResponse: OnResponse): SteadywireError | undefined {
    if (this.#mode === 'shared') return this.#writeAndWatch(message, onResponse);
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

  get #mode(): Mode {
    return modes.get(this.#connection.identity) ?? 'shared';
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
      if (isAwaited && !loss && this.#mode === 'shared') modes.set(connection.identity, 'separate');
    };
    connection.beforeNextWrite = () => {
      if (isAwaited) connection.ping(onPingResponse);
    };
    return undefined;
  }

  async #logIn(): Promise<void> {
    const connection = this.#connection;
    const identity = connection.identity.createCompanion();
    this.#loginsLeft--;
    // ActiveMQ ends a socket on which it refuses a login, and the password may have expired since the first.
    const failure = await connection.tryLoginElsewhere(identity);
    const refusal = failure ? undefined : await connection.addLogin(await identity.connectionInfo());
    if (connection.signal.aborted) return;
    if (failure) this.#giveUp(failure);
    else if (refusal) this.#onRefused(refusal);
    else this.#idle.push(this.#own.under(identity));
  }

  #giveUp(cause: SteadywireError): void {
    const risk = 'If the broker has the JDBC store, sends that wait at a full queue can lose messages';
    const text = `A further login for sends failed: ${cause.message}. ${risk}`;
    this.#loginsLeft = 0;
    this.#connection.emit('warning', new SteadywireError(cause.code, text, { cause }));
  }

  /** ActiveMQ goes on to refuse every command on the socket, which would pass for a verdict on each. */
  #onRefused(refusal: SteadywireError): void {
    const { identity, endpoint } = this.#connection;
    modes.set(identity, 'refused');
    const reason = `${endpoint.uri} refused a further login for sends: ${refusal.message}`;
    this.#connection.destroy(new SteadywireError('CONNECTION_LOST', reason, { cause: refusal }));
  }
}

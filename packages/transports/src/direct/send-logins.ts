import { SteadywireError } from '@steadywire/errors';
import type { ConnectionInfo, Message } from '@steadywire/openwire';
import { atMost } from '../deferred.ts';
import type { Identity } from '../identity.ts';
import type { OnResponse } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Producers } from './producers.ts';

/** Each costs the broker an authentication and an advisory. Sends beyond this many at once use the client's own login. */
const MAX_LOGINS = 16;
/** How long sends wait for the credentials function. */
const CREDENTIALS_TIMEOUT = 5000;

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
  /** The command ids of the sends that await a response under the client's own login, oldest first. */
  readonly #awaited = new Set<number>();
  /** The last command that was written for one of those. */
  #latest: Pick<Message, 'commandId' | 'destination'> | undefined;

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

  /** A send that a ping overtakes has been set aside. That does no harm while the client does nothing else. */
  #writeAndWatch(message: Message, onResponse: OnResponse): SteadywireError | undefined {
    const unwritable = this.#own.write(message, {
      onResponse: (error) => {
        this.#awaited.delete(message.commandId);
        onResponse(error);
      },
    });
    if (unwritable) return unwritable;
    const { commandId, destination } = message;
    const isAlone = this.#latest?.destination === destination && this.#latest.commandId === commandId - 1;
    this.#awaited.add(commandId);
    this.#latest = { commandId: isAlone ? commandId : commandId + 1, destination };
    if (isAlone) this.#connection.beforeNextWrite = () => this.#watch(commandId);
    else this.#watch(commandId);
    return undefined;
  }

  #watch(commandId: number): void {
    if (!this.#awaited.has(commandId)) return;
    this.#connection.ping((loss) => {
      const [oldest] = this.#awaited;
      // Ids wrap at 32 bits, so their difference tells which is the earlier.
      const isOvertaken = oldest !== undefined && ((commandId - oldest) | 0) >= 0;
      if (isOvertaken && !loss && this.#mode === 'shared') modes.set(this.#connection.identity, 'separate');
    });
  }

  async #logIn(): Promise<void> {
    const connection = this.#connection;
    const identity = connection.identity.createCompanion();
    let login: ConnectionInfo | undefined;
    await atMost(
      CREDENTIALS_TIMEOUT,
      identity.connectionInfo().then((info) => {
        login = info;
      }),
    );
    this.#loginsLeft = login ? this.#loginsLeft - 1 : 0;
    if (!login) return;
    const refusal = await connection.addLogin(login);
    if (connection.signal.aborted) return;
    if (refusal) this.#onRefused(refusal);
    else this.#idle.push(this.#own.under(identity));
  }

  /** ActiveMQ goes on to refuse every command on the socket, which would pass for a verdict on each. */
  #onRefused(refusal: SteadywireError): void {
    const { identity, endpoint } = this.#connection;
    modes.set(identity, 'refused');
    const reason = `${endpoint.uri} refused a further login for sends: ${refusal.message}`;
    this.#connection.destroy(new SteadywireError('CONNECTION_LOST', reason, { cause: refusal }));
  }
}

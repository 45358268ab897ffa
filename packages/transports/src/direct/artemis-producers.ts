import type { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import type { OnResponse } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';

/** One session of one connection, whose producers have a window, so that Artemis confirms each send by ProducerAck. */
export interface ProducerSession {
  readonly id: wire.SessionId;
  /** Why the broker would not open it, as under a limit on a user's sessions. */
  refusal: SteadywireError | undefined;
}

/** What `ask` learnt. A success may be false if another such request succeeded meanwhile. */
export type Verdict = SteadywireError | 'taken' | 'probably-taken';

/**
 * The sessions and producers of one connection to Artemis.
 *
 * Artemis keeps "do not respond yet" in one flag for the connection, and any send that completes with a response clears
 * it. A send that is being set aside at a full address just then gets a success, and is lost if the link is. A
 * ProducerAck never touches the flag and always means taken. But it names only the producer, and most refusals are silent.
 */
export class ArtemisProducers {
  readonly #connection: BrokerConnection;
  /** By the number in the producer's id. */
  readonly #listeners = new Map<wire.ProducerId['value'], () => void>();
  #successes = 0;

  constructor(connection: BrokerConnection) {
    this.#connection = connection;
  }

  openSession(): ProducerSession {
    const id = this.#connection.identity.newSessionId();
    const session: ProducerSession = { id, refusal: undefined };
    this.#connection.write(wire.SessionInfo.create({ responseRequired: true, sessionId: id }), (refusal) => {
      session.refusal = refusal;
    });
    return session;
  }

  /** Only this discards the session's sends that are set aside. */
  closeSession({ id }: ProducerSession): void {
    this.#connection.write(wire.RemoveInfo.create({ objectId: id }));
  }

  open({ id }: ProducerSession, onAck: () => void): wire.ProducerId {
    const value = this.#connection.identity.nextNumber();
    const producerId = wire.ProducerId.create({ connectionId: id.connectionId, sessionId: id.value, value });
    this.#listeners.set(value, onAck);
    this.#connection.write(wire.ProducerInfo.create({ producerId, windowSize: 1 }));
    return producerId;
  }

  close(producerId: wire.ProducerId): void {
    this.#listeners.delete(producerId.value);
    this.#connection.write(wire.RemoveInfo.create({ objectId: producerId }));
  }

  onAck({ value }: wire.ProducerId): void {
    this.#listeners.get(value)?.();
  }

  /** Returns the error of a message that cannot be encoded. */
  write(
    message: wire.Message,
    producerId: wire.ProducerId,
    transactionId: wire.LocalTransactionId | null,
    onResponse?: OnResponse,
  ): SteadywireError | undefined {
    message.producerId = producerId;
    message.transactionId = transactionId;
    message.responseRequired = onResponse !== undefined;
    return this.#connection.write(message, onResponse);
  }

  /** Writes a message that asks for a response, which is the only way to hear most refusals. It waits at a full address. */
  ask(
    message: wire.Message,
    producerId: wire.ProducerId,
    transactionId: wire.LocalTransactionId | null,
  ): Promise<Verdict> {
    const before = this.#successes;
    return new Promise((resolve) => {
      const unwritable = this.write({ ...message }, producerId, transactionId, (error) =>
        resolve(error ?? (this.#successes++ === before ? 'taken' : 'probably-taken')),
      );
      if (unwritable) resolve(unwritable);
    });
  }

  /** Artemis never responds to a send whose queue it cannot create, so that is tried before `ask`. Gives its refusal. */
  async createQueues(destination: wire.Destination): Promise<SteadywireError | undefined> {
    const { connectionId } = this.#connection.identity;
    const refusals = membersOf(destination)
      .filter((member) => !wire.isTopic(member))
      .map((member) => this.#connection.request(wire.DestinationInfo.create({ connectionId, destination: member })));
    return (await Promise.all(refusals)).find(Boolean);
  }
}

/** The destinations that a composite lists, or else the destination itself. */
export function membersOf({ kind, name }: wire.Destination): wire.Destination[] {
  return [...new Set(name.split(','))].map((member) => {
    const [, ownKind, ownName] = /^((?:temp-)?(?:queue|topic)):\/\/(.*)/s.exec(member) ?? [];
    return { kind: (ownKind as typeof kind | undefined) ?? kind, name: ownName ?? member };
  });
}

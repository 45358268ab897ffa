import { SteadywireError } from '@steadywire/errors';
import { type Command, decodeMap, isComposite, isScheduled, type Message, SessionInfo } from '@steadywire/openwire';
import type { BrokerTransaction, OnResponse } from '../transport.ts';
import { ArtemisBatches } from './artemis-batches.ts';
import { isOfUnknownKind, verifyRefusal } from './artemis-closing.ts';
import { ArtemisConsumers } from './artemis-consumers.ts';
import { ArtemisFence } from './artemis-fence.ts';
import { keepAlive } from './artemis-liveness.ts';
import { ArtemisProducers, membersOf } from './artemis-producers.ts';
import { ArtemisSends } from './artemis-sends.ts';
import { ArtemisTransaction, type TransactionParts } from './artemis-transaction.ts';
import { ArtemisTransactionPool } from './artemis-transaction-pool.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Dialect, ResendPlan, SendContext } from './dialect.ts';

/** Apache Artemis. Its batches are as safe as plain sends and need no second connection, so group commit would gain nothing. */
export class ArtemisDialect implements Dialect {
  readonly allowsGroupCommit = false;
  readonly #parts: TransactionParts;
  readonly #batches: ArtemisBatches;

  constructor(connection: BrokerConnection) {
    const producers = new ArtemisProducers(connection);
    const consumers = new ArtemisConsumers(connection);
    const fence = new ArtemisFence(connection);
    const transactions = new ArtemisTransactionPool(connection);
    this.#parts = {
      connection,
      producers,
      consumers,
      fence,
      transactions,
      idleSessions: [],
      checkSupport: this.checkSupport,
    };
    this.#batches = new ArtemisBatches(this.#parts, new ArtemisSends(this.#parts));
    // A refusal, as under a limit on a user's sessions, would otherwise show only as puzzling errors later.
    const session = SessionInfo.create({ responseRequired: true, sessionId: connection.identity.sessionId });
    connection.write(session, (refusal) => refusal && connection.destroy(refusal));
    keepAlive(connection);
  }

  mayPipeline(message: Message): boolean {
    return this.#batches.hasRoomFor(message);
  }

  checkSupport(message: Message): Promise<void> | undefined {
    const reason = whyUnsupported(message);
    return reason ? Promise.reject(new SteadywireError('UNSUPPORTED', reason)) : undefined;
  }

  /** Artemis drops a resend only if it has that very id. */
  planResend(): ResendPlan {
    return { checksSequence: false, hasNewId: false };
  }

  write(message: Message, context: SendContext): undefined {
    this.#batches.add(message, context);
  }

  begin(): BrokerTransaction {
    return new ArtemisTransaction(this.#parts);
  }

  translate(command: Command, onResponse: OnResponse): SteadywireError | undefined {
    const { connection, consumers } = this.#parts;
    const respond: OnResponse = (error) => {
      if (error && isOfUnknownKind(error)) void verifyRefusal(connection, error).then(onResponse);
      else onResponse(error);
    };
    return consumers.send(command, respond) ? undefined : connection.write(command, respond);
  }

  accept(command: Command): boolean {
    if (command.kind === 'MessageDispatch' || command.kind === 'ConsumerControl')
      return this.#parts.consumers.accept(command);
    if (command.kind === 'ProducerAck') this.#parts.producers.onAck(command.producerId);
    return command.kind !== 'ProducerAck';
  }
}

function whyUnsupported(message: Message): string | undefined {
  if (isScheduled(message)) {
    const properties = decodeMap(message.marshalledProperties);
    if (properties.has('AMQ_SCHEDULED_PERIOD') || properties.has('AMQ_SCHEDULED_CRON'))
      return 'Artemis has no schedule, and would deliver the message once; only delay works there';
  }
  if (!isComposite(message.destination)) return undefined;
  const addresses = membersOf(message.destination).map(({ name }) => name.split('::')[0]);
  if (new Set(addresses).size === addresses.length) return undefined;
  return 'Artemis would drop the second copy to one address as a duplicate; send to each by itself';
}

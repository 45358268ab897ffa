import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { type BrokerId, ConnectionId, MessageId, ProducerId } from '@steadywire/openwire';
import type { BrokerConfig } from './config/index.ts';

/** A message's `brokerPath` lists broker ids, so a broker that stores messages keeps its id across restarts. */
function persistentId({ name, dataDir }: BrokerConfig): string | undefined {
  if (dataDir === undefined) return undefined;
  const identity = [hostname(), resolve(dataDir), name].join('\n');
  const digest = process.getBuiltinModule('node:crypto').createHash('sha256').update(identity).digest('hex');
  return `ID:steadywire-${digest.slice(0, 24)}`;
}

/** A broker's name, id and address, and the ids of the messages and connections that it makes itself. */
export class BrokerIdentity {
  readonly name: string;
  /** What other brokers know this one by. */
  readonly id: BrokerId;
  /** The address that other brokers are told. */
  uri: string;
  /** Unique to this run of the broker. */
  readonly #runId = `ID:steadywire-${process.pid}-${Date.now()}-${Math.random().toString(36).slice(2)}`;
  readonly #producerId = ProducerId.create({ connectionId: this.#runId, sessionId: 0, value: 0 });
  #lastSequence = 0;
  #lastConnection = 0;

  constructor(config: BrokerConfig) {
    this.name = config.name;
    this.id = { kind: 'BrokerId', value: persistentId(config) ?? this.#runId };
    this.uri = `vm://${config.name}`;
  }

  nextMessageId(): MessageId {
    return MessageId.create({ producerId: this.#producerId, producerSequenceId: ++this.#lastSequence });
  }

  /** An id that no other connection has, at any broker. */
  nextConnectionId(): ConnectionId {
    return ConnectionId.create({ value: `${this.#runId}-${++this.#lastConnection}` });
  }
}

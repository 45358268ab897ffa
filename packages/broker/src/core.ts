import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { messageOf, printable } from '@steadywire/errors';
import { type BrokerId, type BrokerInfo, type Destination, MessageId, ProducerId } from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import type { Connection } from './clients/connection.ts';
import { Logins } from './clients/logins.ts';
import { Replays } from './clients/replays.ts';
import type { BrokerConfig, DestinationPolicy } from './config/index.ts';
import { Custody } from './custody/custody.ts';
import type { QueueContext } from './delivery/queue.ts';
import { Cluster } from './network/cluster.ts';
import { Links } from './network/links.ts';
import { Rivals } from './network/rivals.ts';
import { Advisories } from './routing/advisories.ts';
import { DeadLetters } from './routing/dead-letters.ts';
import { Destinations } from './routing/destinations.ts';
import { Durables } from './routing/durables.ts';
import { choosePolicies } from './routing/policies.ts';
import { Schedule } from './routing/schedule.ts';
import { VirtualTopics } from './routing/virtual-topics.ts';
import type { Store } from './store/index.ts';

export interface CoreEvents {
  /** Another broker's bridge has logged in. */
  bridge: [connection: Connection, peer: BrokerInfo];
  /** Something went wrong that the broker survives. */
  warning: [text: string];
  /** The store can no longer be trusted, so the broker must end. */
  failure: [error: unknown];
}

/** Messages name the brokers that they have been through, so a broker whose messages outlast it keeps its id. */
function lastingId({ name, dataDir }: BrokerConfig): string | undefined {
  if (dataDir === undefined) return undefined;
  const identity = [hostname(), resolve(dataDir), name].join('\n');
  const digest = process.getBuiltinModule('node:crypto').createHash('sha256').update(identity).digest('hex');
  return `ID:steadywire-${digest.slice(0, 24)}`;
}

/** The parts of one broker, which find each other here. */
export class Core extends EventEmitter<CoreEvents> implements QueueContext {
  /** Unique to this run of the broker. */
  readonly runId = `ID:steadywire-${process.pid}-${Date.now()}-${Math.random().toString(36).slice(2)}`;
  /** What other brokers know this one by. */
  readonly id: BrokerId;
  readonly config: BrokerConfig;
  readonly store: Store;
  readonly custody: Custody;
  readonly policyFor: (destination: Destination) => DestinationPolicy;
  readonly virtualTopics: VirtualTopics;
  readonly schedule: Schedule;
  readonly deadLetters: DeadLetters;
  readonly destinations = new Destinations(this);
  readonly durables = new Durables(this);
  readonly advisories = new Advisories(this);
  readonly links = new Links(this);
  readonly logins = new Logins();
  readonly replays = new Replays();
  readonly cluster = new Cluster();
  readonly rivals = new Rivals();
  /** The address that other brokers are told. */
  uri: string;
  /** From here on no command is carried out, and no message dispatched. */
  isStopping = false;
  #producerId: ProducerId | undefined;
  #lastSequence = 0;

  constructor(config: BrokerConfig, store: Store) {
    super();
    this.id = { kind: 'BrokerId', value: lastingId(config) ?? this.runId };
    this.config = config;
    this.store = store;
    this.uri = `vm://${config.name}`;
    this.custody = new Custody(config, store, (error) => this.emit('failure', error));
    this.policyFor = choosePolicies(config);
    this.virtualTopics = new VirtualTopics(config.virtualTopics, this.destinations);
    this.schedule = new Schedule(this);
    this.deadLetters = new DeadLetters(this);
  }

  /** An id for a message that the broker makes itself. */
  nextMessageId(): MessageId {
    this.#producerId ??= ProducerId.create({ connectionId: this.runId, sessionId: 0, value: 0 });
    return MessageId.create({ producerId: this.#producerId, producerSequenceId: ++this.#lastSequence });
  }

  warn(what: string, cause: unknown): void {
    this.emit('warning', printable(`${what}: ${messageOf(cause)}`));
  }

  /** Stops all work that the broker would start by itself. */
  halt(): void {
    this.isStopping = true;
    this.schedule.stop();
    this.deadLetters.stop();
    this.destinations.stop();
    for (const { client } of this.logins.connections) client?.intake.parking.clear();
  }
}

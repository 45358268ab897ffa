import { SteadywireError } from '@steadywire/errors';
import {
  AckType,
  type BrokerInfo,
  type Command,
  type ConnectionId,
  ConnectionInfo,
  ConsumerId,
  ConsumerInfo,
  type Frame,
  isTopic,
  type Message,
  MessageAck,
  ProducerId,
  ProducerInfo,
  SessionId,
  SessionInfo,
  type Throwable,
} from '@steadywire/openwire';
import { isBrokerFailing, type Link, toBrokerError } from '@steadywire/transports';
import type { Channel } from '../../clients/connection.ts';
import { forgetOlderHalf } from '../../collections.ts';
import type { Core } from '../../core.ts';
import { hasVisited } from '../../routing/filters.ts';
import { Demand } from './demand.ts';
import { Forwarder } from './forwarder.ts';
import { logInLocally } from './local-login.ts';
import { ADVISORY_PREFETCH, type BridgeSettings, Scope, tellsOfDemand } from './scope.ts';
import { type NearEnd, Subscriptions } from './subscriptions.ts';

const ADVISORIES_PER_ACK = 100;
const MAX_REMEMBERED_WARNINGS = 1000;

export interface BridgeOptions {
  readonly core: Core;
  readonly settings: BridgeSettings;
  /** Its handshake is done. The bridge ends with it, and ends it on a fault. */
  readonly link: Link;
  /** How the far broker introduced itself. */
  readonly far: BrokerInfo;
  /** What to log in there as. A broker drops an older link that has the same id. */
  readonly connectionId: ConnectionId;
}

/**
 * Forwards this broker's messages over one link. It is a client of both brokers: there it reads advisories and
 * sends, and here it consumes. A duplex link has one at each end.
 */
export class Bridge {
  readonly scope: Scope;
  readonly #options: BridgeOptions;
  readonly #near: NearEnd;
  readonly #subscriptions: Subscriptions;
  readonly #demand: Demand;
  readonly #forwarder: Forwarder;
  readonly #producerId: ProducerId;
  readonly #advisoryConsumerId: ConsumerId;
  readonly #warned = new Set<string>();
  #lastCommandId = 0;
  #advisoriesHeard = 0;

  /** Logs in to this broker, or throws. */
  constructor(options: BridgeOptions) {
    const { core, settings, link, far, connectionId } = options;
    const farId = far.brokerId;
    if (!farId) throw new SteadywireError('PROTOCOL_ERROR', 'The far broker has given no id');
    this.#options = options;
    this.scope = new Scope(settings);
    const clientId = `${settings.name}_${far.brokerName}_inbound_${core.config.name}`;
    const local = logInLocally(core, this.#localChannel(link), clientId, settings);
    const firstOfSession = { connectionId: connectionId.value, sessionId: 1, value: 1 };
    this.#producerId = ProducerId.create(firstOfSession);
    this.#advisoryConsumerId = ConsumerId.create(firstOfSession);
    this.#forwarder = new Forwarder({
      ownId: core.id,
      producerId: this.#producerId,
      alwaysSyncSend: settings.alwaysSyncSend,
      maxFrameSize: link.format?.maxFrameSize ?? Number.POSITIVE_INFINITY,
      send: (message) => this.#send(message),
      warn: (what, cause) => this.#warn(what, cause),
    });
    this.#near = { core, local, settings, scope: this.scope, farId };
    this.#subscriptions = new Subscriptions(this.#near, (message) => this.#forwarder.accepts(message));
    this.#demand = new Demand(this.#near, this.#subscriptions);
    link.on('drain', () => local.drained());
    link.once('closed', () => {
      this.#subscriptions.abandonAll();
      this.#demand.withdrawAll();
      local.close();
    });
  }

  /** Nothing waits for an answer, since ActiveMQ gives none on a duplex link. A refusal comes as a ConnectionError. */
  start(): void {
    const { core, settings, connectionId, link, far } = this.#options;
    if (far.brokerUrl) link.once('closed', core.cluster.join(far.brokerUrl));
    const { userName = null, password = null } = settings;
    // Never as failoverReconnect: ActiveMQ would then drop, and confirm, each message below the highest sequence that
    // it has stored for that producer, and messages reach a bridge in any order.
    const clientId = `${settings.name}_${core.config.name}_outbound`;
    this.#send(ConnectionInfo.create({ connectionId, clientId, userName, password }));
    this.#send(SessionInfo.create({ sessionId: SessionId.create({ connectionId: connectionId.value, value: 1 }) }));
    this.#send(ProducerInfo.create({ producerId: this.#producerId }));
    const destination = this.scope.advisories;
    if (!settings.staticBridge && destination.name !== '') {
      const consumerId = this.#advisoryConsumerId;
      this.#send(
        ConsumerInfo.create({ consumerId, destination, prefetchSize: ADVISORY_PREFETCH, dispatchAsync: true }),
      );
    }
    this.#demand.start();
  }

  /** Takes a command from the link. False if it is meant for the broker, and not for this bridge. */
  receive(command: Command): boolean {
    switch (command.kind) {
      case 'Response':
        this.#forwarder.settle(command.correlationId, null);
        return true;
      case 'ExceptionResponse':
        if (!command.exception || isBrokerFailing(command.exception)) this.#fail(command.exception);
        else this.#forwarder.settle(command.correlationId, command.exception);
        return true;
      case 'ConnectionError':
        // An unconfirmed reply whose requester has left is no fault of the bridge.
        if (toBrokerError(command.exception).code !== 'INVALID_DESTINATION') this.#fail(command.exception);
        return true;
      case 'MessageDispatch':
        if (command.message) this.#hear(command.message);
        return true;
      case 'Message':
        // On a duplex link ActiveMQ sends advisories bare.
        if (!tellsOfDemand(command.destination)) return false;
        this.#hear(command);
        return true;
      default:
        return false;
    }
  }

  #hear(advisory: Message): void {
    if (this.#options.settings.staticBridge) return;
    this.#demand.hear(advisory);
    if (++this.#advisoriesHeard % ADVISORIES_PER_ACK !== 0) return;
    this.#send(
      MessageAck.create({
        consumerId: this.#advisoryConsumerId,
        destination: advisory.destination,
        ackType: AckType.standard,
        lastMessageId: advisory.messageId,
        messageCount: ADVISORIES_PER_ACK,
      }),
    );
  }

  #localChannel(link: Link): Channel {
    return {
      get congested(): boolean {
        return link.congested;
      },
      write: (frame) => this.#fromOwnBroker(frame),
      // Only sends make a broker push back, and this connection makes none.
      pause: () => {},
      resume: () => {},
      destroy: (cause) => link.destroy(cause),
    };
  }

  #fromOwnBroker(frame: Frame): void {
    if (frame.kind === 'ConnectionError') this.#warn('was refused by its own broker', toBrokerError(frame.exception));
    if (frame.kind !== 'MessageDispatch' || !frame.message) return;
    const { message } = frame;
    const subscription = this.#subscriptions.find(frame.consumerId);
    if (!subscription) return;
    if (isTopic(message.destination) && this.#isOutdated(message)) this.#forwarder.skip(subscription, message);
    else this.#forwarder.forward(subscription, message);
  }

  /** A durable subscription may have taken a message under other settings, or when the far broker had another id. */
  #isOutdated(message: Message): boolean {
    return !this.scope.carries(message.destination) || hasVisited(message, this.#near.farId);
  }

  #send(command: Command): void {
    this.#lastCommandId = (this.#lastCommandId + 1) | 0;
    command.commandId = this.#lastCommandId;
    this.#options.link.write(command);
  }

  #fail(exception: Throwable | null): void {
    this.#options.link.destroy(toBrokerError(exception));
  }

  #warn(what: string, cause: unknown): void {
    const { core, settings, far } = this.#options;
    const key = `${what} ${cause}`;
    if (this.#warned.has(key)) return;
    if (this.#warned.add(key).size > MAX_REMEMBERED_WARNINGS) forgetOlderHalf(this.#warned);
    core.warn(`The bridge ${settings.name} to ${far.brokerName} ${what}`, cause);
  }
}

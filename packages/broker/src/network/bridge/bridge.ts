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
import { hasVisited } from '../../delivery/filters.ts';
import type { BrokerIdentity } from '../../identity.ts';
import type { DurableSubscriptions } from '../../routing/durables.ts';
import type { RouteTable } from '../../routing/route-table.ts';
import type { Warn } from '../../status.ts';
import type { Cluster } from '../cluster.ts';
import { DemandTracker } from './demand.ts';
import { Forwarder } from './forwarder.ts';
import type { LocalLogins } from './local-login.ts';
import { ADVISORY_PREFETCH, BridgeScope, type BridgeSettings, isDemandAdvisory } from './scope.ts';
import { DemandSubscriptions, type LocalEnd } from './subscriptions.ts';

const ADVISORIES_PER_ACK = 100;
const MAX_REMEMBERED_WARNINGS = 1000;

/** What a bridge uses of the broker that it runs in. */
export interface BridgeHost {
  readonly identity: BrokerIdentity;
  readonly warn: Warn;
  readonly cluster: Cluster;
  readonly routes: RouteTable;
  readonly durables: DurableSubscriptions;
  readonly localLogins: LocalLogins;
}

export interface BridgeOptions {
  readonly host: BridgeHost;
  readonly settings: BridgeSettings;
  /** A link whose handshake is done. The bridge ends when it closes, and closes it on a fault. */
  readonly link: Link;
  /** The remote broker's BrokerInfo. */
  readonly remote: BrokerInfo;
  /** The id for the remote login. A broker closes an older link that has the same id. */
  readonly connectionId: ConnectionId;
}

/**
 * Forwards this broker's messages over one link. It is a client of both brokers: there it reads advisories and
 * sends, and here it consumes. A duplex link has one at each end.
 */
export class Bridge {
  readonly scope: BridgeScope;
  readonly #options: BridgeOptions;
  readonly #localEnd: LocalEnd;
  readonly #subscriptions: DemandSubscriptions;
  readonly #demand: DemandTracker;
  readonly #forwarder: Forwarder;
  readonly #producerId: ProducerId;
  readonly #advisoryConsumerId: ConsumerId;
  readonly #warned = new Set<string>();
  #lastCommandId = 0;
  #advisoriesReceived = 0;

  /** Logs in to this broker, or throws. */
  constructor(options: BridgeOptions) {
    const { host, settings, link, remote, connectionId } = options;
    const remoteId = remote.brokerId;
    if (!remoteId) throw new SteadywireError('PROTOCOL_ERROR', 'The remote broker has given no id');
    this.#options = options;
    this.scope = new BridgeScope(settings);
    const clientId = `${settings.name}_${remote.brokerName}_inbound_${host.identity.name}`;
    const local = host.localLogins.logIn(this.#localChannel(link), clientId, settings);
    const firstOfSession = { connectionId: connectionId.value, sessionId: 1, value: 1 };
    this.#producerId = ProducerId.create(firstOfSession);
    this.#advisoryConsumerId = ConsumerId.create(firstOfSession);
    this.#forwarder = new Forwarder({
      ownId: host.identity.id,
      producerId: this.#producerId,
      alwaysSyncSend: settings.alwaysSyncSend,
      maxFrameSize: link.format?.maxFrameSize ?? Number.POSITIVE_INFINITY,
      send: (message) => this.#send(message),
      warn: (what, cause) => this.#warn(what, cause),
    });
    this.#localEnd = { local, settings, scope: this.scope, remoteId };
    this.#subscriptions = new DemandSubscriptions(this.#localEnd, host.durables, (message) =>
      this.#forwarder.accepts(message),
    );
    this.#demand = new DemandTracker(this.#localEnd, this.#subscriptions, host.routes, host.identity.id);
    link.on('drain', () => local.drained());
    link.once('closed', () => {
      this.#subscriptions.abandonAll();
      this.#demand.cancelAll();
      local.close();
    });
  }

  /** Nothing waits for a response, since ActiveMQ sends none on a duplex link. A refusal comes as a ConnectionError. */
  start(): void {
    const { host, settings, connectionId, link, remote } = this.#options;
    if (remote.brokerUrl) link.once('closed', host.cluster.join(remote.brokerUrl));
    const { userName = null, password = null } = settings;
    // Never as failoverReconnect: ActiveMQ would then drop, and confirm, each message below the highest sequence that
    // it has stored for that producer, and messages reach a bridge in any order.
    const clientId = `${settings.name}_${host.identity.name}_outbound`;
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
        if (command.message) this.#onAdvisory(command.message);
        return true;
      case 'Message':
        // On a duplex link ActiveMQ sends an advisory as a Message, with no MessageDispatch around it.
        if (!isDemandAdvisory(command.destination)) return false;
        this.#onAdvisory(command);
        return true;
      default:
        return false;
    }
  }

  #onAdvisory(advisory: Message): void {
    if (this.#options.settings.staticBridge) return;
    this.#demand.onAdvisory(advisory);
    if (++this.#advisoriesReceived % ADVISORIES_PER_ACK !== 0) return;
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

  /** A durable subscription may have taken a message under other settings, or when the remote broker had another id. */
  #isOutdated(message: Message): boolean {
    return !this.scope.carries(message.destination) || hasVisited(message, this.#localEnd.remoteId);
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
    const { host, settings, remote } = this.#options;
    const key = `${what} ${cause}`;
    if (this.#warned.has(key)) return;
    if (this.#warned.add(key).size > MAX_REMEMBERED_WARNINGS) forgetOlderHalf(this.#warned);
    host.warn(`The bridge ${settings.name} to ${remote.brokerName} ${what}`, cause);
  }
}

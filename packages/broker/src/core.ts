import { type CreateConnection, TransportConnection } from './clients/connection.ts';
import { ConnectionContext, type ContextOptions } from './clients/connection-context.ts';
import { ConnectionConsumers } from './clients/consumers.ts';
import { DestinationHandler } from './clients/destination-handler.ts';
import { Logins } from './clients/logins.ts';
import { ProducerAudit } from './clients/producer-audit.ts';
import { ProducerExchanges } from './clients/producer-exchange.ts';
import { SendHandler } from './clients/send-handler.ts';
import { OpenTransactions } from './clients/transactions.ts';
import type { BrokerConfig } from './config/index.ts';
import type { QueueContext } from './delivery/queue.ts';
import { BrokerIdentity } from './identity.ts';
import { MessageManager } from './messages/message-manager.ts';
import type { BridgeHost } from './network/bridge/bridge.ts';
import { LocalLogins } from './network/bridge/local-login.ts';
import { Cluster } from './network/cluster.ts';
import { InboundLinks } from './network/links.ts';
import { Advisories } from './routing/advisories.ts';
import { ConsumerRegistry } from './routing/consumer-registry.ts';
import { DeadLetters } from './routing/dead-letters.ts';
import { Destinations } from './routing/destinations.ts';
import { DurableSubscriptions } from './routing/durables.ts';
import { choosePolicies } from './routing/policies.ts';
import { RouteTable } from './routing/route-table.ts';
import { Router } from './routing/router.ts';
import { JobScheduler } from './routing/scheduler.ts';
import { SchedulerManagement } from './routing/scheduler-management.ts';
import { StatisticsPlugin } from './routing/statistics.ts';
import { VirtualTopics } from './routing/virtual-topics.ts';
import { BrokerStatus } from './status.ts';
import type { Store } from './store/index.ts';

/** The parts of a broker that its start, its stop and its statistics need. No part knows this object. */
export interface Core {
  readonly identity: BrokerIdentity;
  readonly status: BrokerStatus;
  readonly store: Store;
  readonly messages: MessageManager;
  readonly destinations: Destinations;
  readonly durables: DurableSubscriptions;
  readonly scheduler: JobScheduler;
  readonly audit: ProducerAudit;
  readonly logins: Logins;
  readonly links: InboundLinks;
  readonly bridgeHost: BridgeHost;
  /** Stops all work that the broker would start by itself. */
  halt(): void;
}

/** Builds the parts of one broker from the bottom up, and gives each the parts that it uses. */
export function createCore(config: BrokerConfig, store: Store): Core {
  const identity = new BrokerIdentity(config);
  const status = new BrokerStatus();
  const { warn } = status;
  const policyFor = choosePolicies(config);
  const messages = new MessageManager(config, store, (error) => status.emit('failure', error));

  const queueContext: QueueContext = { messages, onExpired: (entry) => deadLetters.expire(entry) };
  const destinations = new Destinations(queueContext, policyFor);
  const virtualTopics = new VirtualTopics(config.virtualTopics, destinations);
  const router = new Router(destinations, virtualTopics);
  const deadLetters = new DeadLetters({ messages, router, policyFor, warn });
  const scheduler = new JobScheduler({ messages, destinations, router, identity, warn }, config.schedulerSupport);
  const management = new SchedulerManagement({ scheduler, messages, destinations, router, identity });
  const advisories = new Advisories({ config, identity, status, messages, destinations, virtualTopics });
  const durables = new DurableSubscriptions({ queueContext, policyFor, destinations, advisories });
  const registry = new ConsumerRegistry({ queueContext, policyFor, destinations, virtualTopics, durables, advisories });

  const audit = new ProducerAudit();
  const logins = new Logins();
  const statistics = new StatisticsPlugin({ messages, destinations, durables, router, identity, logins });
  const routes = new RouteTable();
  const createContext = (options: ContextOptions): ConnectionContext => {
    const { info, user, bridge, output, onProgress } = options;
    const exchanges = new ProducerExchanges({ destinations, policyFor, audit, store }, user, info.failoverReconnect);
    const sendParts = { config, messages, router, scheduler, management, statistics, deadLetters, exchanges };
    return new ConnectionContext(options, {
      messages,
      durables,
      logins,
      sends: new SendHandler(sendParts, user, onProgress),
      consumers: new ConnectionConsumers({ registry, messages, deadLetters }, user, output),
      transactions: new OpenTransactions(messages.systemUsage),
      destinations: new DestinationHandler(destinations, routes, user, bridge ? undefined : info.connectionId),
    });
  };
  const createConnection: CreateConnection = (channel, options) =>
    new TransportConnection({ config, status, messages, logins, createContext }, channel, options);

  const cluster = new Cluster();
  const links = new InboundLinks({ identity, status, cluster, createConnection });
  const localLogins = new LocalLogins({ config, identity, logins, createConnection });
  const bridgeHost = { identity, warn, cluster, routes, durables, localLogins };

  const halt = (): void => {
    status.isStopping = true;
    scheduler.stop();
    deadLetters.stop();
    destinations.stop();
    for (const login of logins.all) login.cancelBlockedSends();
  };
  return {
    identity,
    status,
    store,
    messages,
    destinations,
    durables,
    scheduler,
    audit,
    logins,
    links,
    bridgeHost,
    halt,
  };
}

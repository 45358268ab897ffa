import * as z from 'zod/mini';
import { deadLetterSchema, policySchema, virtualTopicSchema } from '../policy-schema.ts';
import { destinations, flag, text } from '../values.ts';
import type { Element, Settings } from './element.ts';

const SCHEMES = new Map([
  ['queue', 'queue'],
  ['topic', 'topic'],
  ['tempQueue', 'temp-queue'],
  ['tempTopic', 'temp-topic'],
]);

function qualify(element: Element, kind: string, written: string): string[] {
  const [name = '', options] = written.split('?');
  if (options !== undefined) element.remark(`the options of the destination ${name}`);
  const { data, error } = destinations.safeParse(`${SCHEMES.get(kind)}://${name}`);
  return data ?? element.fail(`${error.issues[0]?.message}`);
}

/** The destinations in a list of `<queue physicalName="…"/>` and the like. */
export function readDestinationList(list: Element | undefined): string[] {
  return (list?.select(({ name }: Element) => SCHEMES.has(name)) ?? []).flatMap((element: Element) => {
    return qualify(element, element.name, element.attribute('name') ?? element.value('physicalName', text));
  });
}

/** The destinations that an entry of a policy map or an authorization map is for. */
export function readPattern(entry: Element): string[] {
  const patterns = [...SCHEMES.keys()].flatMap((kind: string) => {
    const temporary = kind.startsWith('temp');
    const name = temporary ? entry.value(kind, z._default(flag, false)) && '>' : entry.value(kind, z.optional(text));
    return name ? [qualify(entry, kind, name)] : [];
  });
  return patterns.length === 1 ? patterns.flat() : entry.fail('it needs either a queue or a topic attribute');
}

function readDeadLetter(holder: Element | undefined): Settings | undefined {
  const { shape } = deadLetterSchema;
  const common = ['processExpired', 'processNonPersistent', 'expiration'];
  const individual = holder?.one('individualDeadLetterStrategy');
  if (individual) {
    individual.allow('useQueueForQueueMessages', 'true');
    individual.allow('useQueueForTopicMessages', 'true');
    const affixes = ['queuePrefix', 'queueSuffix', 'topicPrefix', 'topicSuffix'];
    return { strategy: 'individual', ...individual.values(shape, [...common, ...affixes]) };
  }
  const shared = holder?.one('sharedDeadLetterStrategy');
  if (!shared) return holder?.one('discarding') && { strategy: 'discard' };
  const queue = shared.one('deadLetterQueue/queue');
  return { ...shared.values(shape, common), queue: queue?.attribute('name') ?? queue?.value('physicalName', text) };
}

function readPolicy(entry: Element, patterns: string[]): Settings {
  const {
    destinations: _,
    deadLetter,
    pendingMessageLimit,
    replayWhenNoConsumers,
    replayDelay,
    ...plain
  } = policySchema.shape;
  const limit = entry.one('pendingMessageLimitStrategy/constantPendingMessageLimitStrategy');
  const replay = entry.one('networkBridgeFilterFactory/conditionalNetworkBridgeFilterFactory');
  return {
    destinations: patterns,
    ...entry.values(plain),
    ...replay?.values({ replayWhenNoConsumers, replayDelay }),
    pendingMessageLimit: limit?.value('limit', pendingMessageLimit),
    deadLetter: readDeadLetter(entry.one('deadLetterStrategy')),
  };
}

/** `<destinationPolicy>` */
export function readPolicies(broker: Element): Settings[] {
  const map = broker.one('destinationPolicy/policyMap');
  const entries = map?.all('policyEntries/policyEntry') ?? [];
  const policies = entries.map((entry: Element) => readPolicy(entry, readPattern(entry)));
  const fallback = map?.one('defaultEntry/policyEntry');
  if (!fallback) return policies;
  const covered = new Set(policies.flatMap((policy: Settings) => policy.destinations));
  const rest = [...SCHEMES.values()].map((scheme) => `${scheme}://>`).filter((pattern) => !covered.has(pattern));
  return [...policies, readPolicy(fallback, rest)];
}

/** `<destinationInterceptors>`, which replaces the usual `VirtualTopic.>` rule. */
export function readVirtualTopics(broker: Element): Settings[] | undefined {
  const byDefault = broker.value('useVirtualTopics', z._default(flag, true));
  const interceptors = broker.one('destinationInterceptors');
  if (!interceptors) return byDefault ? undefined : [];
  return interceptors
    .all('virtualDestinationInterceptor')
    .flatMap((interceptor: Element) => interceptor.all('virtualDestinations/virtualTopic'))
    .map((topic: Element) => topic.values(virtualTopicSchema.shape));
}

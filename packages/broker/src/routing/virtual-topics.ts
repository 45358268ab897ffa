import type { Destination, Message } from '@steadywire/openwire';
import { covers, isPattern } from '@steadywire/openwire';
import type { VirtualTopicConfig } from '../config/index.ts';
import { Queue } from '../delivery/queue.ts';
import type { Destinations } from './destinations.ts';
import { overlaps } from './patterns.ts';

interface Target {
  readonly queue: Queue;
  readonly selectorAware: boolean;
}

/** Finds the queues that get a copy of what is sent to a virtual topic. */
export class VirtualTopics {
  readonly #rules: readonly VirtualTopicConfig[];
  readonly #destinations: Destinations;
  readonly #targets = new Map<string, Target[]>();
  #version = 0;

  constructor(rules: readonly VirtualTopicConfig[], destinations: Destinations) {
    this.#rules = rules;
    this.#destinations = destinations;
  }

  /** The topic, or pattern of topics, whose messages a queue gets. */
  topicOf(queue: Destination): Destination | undefined {
    for (const { name, prefix, postfix } of this.#rules) {
      if (!covers({ kind: 'queue', name: prefix + name + postfix }, queue)) continue;
      const words = queue.name.split('.').slice(prefix.split('.').length - 1);
      const topic = words.join('.');
      if (topic.endsWith(postfix)) return { kind: 'topic', name: topic.slice(0, topic.length - postfix.length) };
    }
    return undefined;
  }

  /** Whether a name such as `Consumer.A.VirtualTopic.>` is one consumer's queue, although it is a pattern. */
  isConsumerQueue(queue: Destination): boolean {
    const topic = this.topicOf(queue);
    return !!topic && !isPattern({ kind: 'queue', name: queue.name.slice(0, queue.name.lastIndexOf(topic.name)) });
  }

  queuesFor(topic: Destination, message: Message): Queue[] {
    const isWanted = ({ queue, selectorAware }: Target): boolean =>
      !selectorAware || queue.consumers.some(({ filter }) => filter?.(message, queue) ?? true);
    return this.#targetsOf(topic)
      .filter(isWanted)
      .map(({ queue }) => queue);
  }

  #targetsOf(topic: Destination): Target[] {
    if (topic.kind !== 'topic') return [];
    if (this.#version !== this.#destinations.version) this.#targets.clear();
    this.#version = this.#destinations.version;
    const known = this.#targets.get(topic.name);
    if (known) return known;
    const rule = this.#rules.find(({ name }) => covers({ kind: 'topic', name }, topic));
    const targets = rule && !isPattern(topic) ? this.#find(rule, topic) : [];
    this.#targets.set(topic.name, targets);
    return targets;
  }

  #find({ prefix, postfix, selectorAware }: VirtualTopicConfig, topic: Destination): Target[] {
    const pattern: Destination = { kind: 'queue', name: prefix + topic.name + postfix };
    return this.#destinations
      .all()
      .filter((each) => each instanceof Queue)
      .filter(({ destination }) => overlaps(pattern, destination))
      .filter(({ destination }) => !isPattern(destination) || this.isConsumerQueue(destination))
      .map((queue) => ({ queue, selectorAware }));
  }
}

import { isTopic, java, type Message } from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';
import type { DestinationPolicy } from '../config/index.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import type { MessageEntry } from '../messages/reference.ts';
import { TimerQueue } from '../messages/timer-queue.ts';
import type { Warn } from '../status.ts';
import type { PolicyFor } from './policies.ts';
import { withProperties } from './properties.ts';
import { type RoutedCopy, type Router, redirected } from './router.ts';

type DeadLetterStrategy = DestinationPolicy['deadLetter'];

const CAUSE = 'dlqDeliveryFailureCause';

/** Whether a message has been dead-lettered, by this broker or another. */
export function isDeadLetter(message: Message): boolean {
  return !!message.marshalledProperties?.includes(CAUSE) && propertiesOf(message).has(CAUSE);
}

function queueNameFor({ destination }: Message, rules: DeadLetterStrategy): string {
  if (rules.strategy === 'shared') return rules.queue;
  if (isTopic(destination)) return rules.topicPrefix + destination.name + rules.topicSuffix;
  return rules.queuePrefix + destination.name + rules.queueSuffix;
}

function deadLetterOf(message: Message, rules: DeadLetterStrategy, cause: string | undefined): Message | undefined {
  const isKept = (message.persistent || rules.processNonPersistent) && (cause !== undefined || rules.processExpired);
  const name = queueNameFor(message, rules);
  if (rules.strategy === 'discard' || !isKept || name === message.destination.name) return undefined;
  const letter = withProperties(redirected(message, { kind: 'queue', name }), {
    [CAUSE]: cause ?? `java.lang.Throwable: Message Expired. Expiration:${message.expiration}`,
    ...(rules.expiration === 0 && { originalExpiration: java.long(BigInt.asIntN(64, BigInt(message.expiration))) }),
    ...(!message.persistent && { originalDeliveryMode: 'NON_PERSISTENT' }),
  });
  letter.persistent = true;
  letter.brokerInTime = Date.now();
  letter.expiration = rules.expiration && Date.now() + rules.expiration;
  return letter;
}

/** A message to dead-letter: one with a poison ack's cause, or else one that has expired. */
type FailedEntry = MessageEntry & { readonly cause?: string | undefined };

export interface DeadLetterParts {
  readonly messages: MessageManager;
  readonly router: Router;
  readonly policyFor: PolicyFor;
  readonly warn: Warn;
}

/** Moves messages to their dead-letter queues, or drops them, as their policies say. Limits do not apply. */
export class DeadLetters {
  readonly #parts: DeadLetterParts;
  readonly #timerQueue: TimerQueue<FailedEntry>;

  constructor(parts: DeadLetterParts) {
    this.#parts = parts;
    this.#timerQueue = new TimerQueue(parts.messages, (failed) => this.sendToDeadLetterQueue(failed));
  }

  /** Dead-letters a message now, or else once the disk has space. */
  sendToDeadLetterQueue(failed: FailedEntry): void {
    const { reference, container, cause } = failed;
    const { messages } = this.#parts;
    const message = messages.load(reference, container);
    try {
      const add = message ? this.#route(message, container.policy, cause) : [];
      if (add.length === 0) messages.release(reference, container);
      else messages.update({ add, remove: [failed] }, (error) => error && this.#timerQueue.retry(failed));
    } catch (error) {
      this.#parts.warn('A message could not be dead-lettered, and is set aside until the next start', error);
    }
  }

  /** Queues an expired message to be dead-lettered in a batch, since a whole backlog can expire at once. */
  expire(entry: MessageEntry): void {
    this.#timerQueue.add(entry, 0);
  }

  /** The dead letters to store in place of a message that had already expired when it arrived. */
  forExpired(copies: readonly RoutedCopy[]): RoutedCopy[] {
    return copies.flatMap(({ message }) => this.#route(message, this.#parts.policyFor(message.destination), undefined));
  }

  stop(): void {
    this.#timerQueue.stop();
  }

  #route(message: Message, { deadLetter }: DestinationPolicy, cause: string | undefined): RoutedCopy[] {
    const letter = deadLetterOf(message, deadLetter, cause);
    return letter ? this.#parts.router.route(letter) : [];
  }
}

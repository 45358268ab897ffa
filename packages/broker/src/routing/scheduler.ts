import { formatDestination, formatSequenceId, isTemporary, java, type Message } from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';
import { type DestinationPolicy, defaultPolicy } from '../config/index.ts';
import type { BrokerIdentity } from '../identity.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import type { MessageContainer, MessageCopy, MessageReference } from '../messages/reference.ts';
import { TimerQueue } from '../messages/timer-queue.ts';
import { MissingDestination, refuse } from '../refusal.ts';
import type { Warn } from '../status.ts';
import type { Destinations } from './destinations.ts';
import { membersOf } from './patterns.ts';
import { integerProperty, withProperties } from './properties.ts';
import { countPublished, type Router } from './router.ts';

const PREFIX = Buffer.from('AMQ_SCHEDULED_');
const DELAY = 'AMQ_SCHEDULED_DELAY';
const PERIOD = 'AMQ_SCHEDULED_PERIOD';
const REPEAT = 'AMQ_SCHEDULED_REPEAT';
export const JOB_ID = 'scheduledJobId';
const FOREVER = -1;
const MAX_REPEATS = 1000;

/** As in ActiveMQ, a job's id starts with its producer's id, and is the same for each repeat. */
export function jobIdOf({ messageId }: Message): string {
  return formatSequenceId(messageId);
}

export interface SchedulerParts {
  readonly messages: MessageManager;
  readonly destinations: Destinations;
  readonly router: Router;
  readonly identity: BrokerIdentity;
  readonly warn: Warn;
}

/** Keeps the messages that AMQ_SCHEDULED_ properties delay, and routes each when it is due. */
export class JobScheduler implements MessageContainer {
  readonly owner = 'schedule';
  readonly usage = { memory: 0, store: 0 };
  /** The broker's `schedulerSupport`. When it is off, the jobs that are already in the store still run. */
  readonly isEnabled: boolean;
  readonly #parts: SchedulerParts;
  readonly #jobs: TimerQueue<{ readonly reference: MessageReference }>;
  #policy: DestinationPolicy | undefined;

  constructor(parts: SchedulerParts, isEnabled: boolean) {
    this.#parts = parts;
    this.isEnabled = isEnabled;
    this.#jobs = new TimerQueue(parts.messages, ({ reference }) => {
      try {
        this.#run(reference);
      } catch (error) {
        parts.warn('A scheduled message was dropped', error);
        parts.messages.release(reference, this);
      }
    });
  }

  get policy(): DestinationPolicy {
    this.#policy ??= defaultPolicy();
    return this.#policy;
  }

  /** The copy to keep here, or undefined if the message is not delayed. Throws if its properties are invalid. */
  jobFor(message: Message): MessageCopy | undefined {
    if (!this.isEnabled || !message.marshalledProperties?.includes(PREFIX)) return undefined;
    const properties = propertiesOf(message);
    // ActiveMQ never delays a message that a scheduler has released before.
    if (properties.has(JOB_ID)) return undefined;
    if (properties.has('AMQ_SCHEDULED_CRON')) refuse('UNSUPPORTED', 'This broker does not support AMQ_SCHEDULED_CRON');
    if ((integerProperty(message, REPEAT) ?? 0) > MAX_REPEATS) {
      refuse('INVALID_ARGUMENT', `${REPEAT} may be at most ${MAX_REPEATS}`);
    }
    const [delay, period] = [integerProperty(message, DELAY), integerProperty(message, PERIOD)];
    if (delay === undefined && period === undefined) return undefined;
    return { message, containers: [this], deliverAt: Date.now() + Math.max(delay || period || 0, 0) };
  }

  put(reference: MessageReference): void {
    this.#jobs.add({ reference }, reference.deliverAt);
  }

  /** Calls back with every job, the first due first, once earlier sends are stored and no job is running. */
  list(callback: (jobs: MessageReference[]) => void): void {
    this.#parts.messages.afterWrites(() => {
      this.#jobs.whenIdle(() => callback(this.#jobs.toArray().map(({ reference }) => reference)));
    });
  }

  /** Deletes jobs. Call it from within the callback of `list`, before any of them can run. */
  remove(jobs: readonly MessageReference[]): void {
    const removed = new Set(jobs);
    this.#jobs.removeWhere(({ reference }) => removed.has(reference));
    for (const reference of removed) this.#parts.messages.release(reference, this);
  }

  stop(): void {
    this.#jobs.stop();
  }

  #run(reference: MessageReference): void {
    const { messages, destinations, router } = this.#parts;
    const message = messages.load(reference, this);
    if (!message) return;
    const repeats = integerProperty(message, REPEAT) ?? 0;
    const members = membersOf(message.destination).filter((each) => !isTemporary(each) || destinations.find(each));
    if (members.length === 0) throw new MissingDestination(formatDestination(message.destination));
    const targets = members.map((each) => destinations.open(each));
    const add = router.route(this.#occurrenceOf(message, repeats), targets);
    if (repeats !== 0) {
      // Flow control counted only one copy at the send, so each repeat has to wait for space of its own.
      if (messages.findLimitReached(add)) {
        this.#jobs.retry({ reference });
        return;
      }
      add.push({
        message: withProperties(message, { [REPEAT]: java.int(Math.max(repeats - 1, FOREVER)) }),
        containers: [this],
        deliverAt: Date.now() + Math.max(integerProperty(message, PERIOD) ?? 0, 1),
      });
    }
    messages.update({ add, remove: [{ reference, container: this }], isOrdered: true }, (error) => {
      if (error) this.#jobs.retry({ reference });
      else countPublished(add);
    });
  }

  /** The time to live starts afresh. Each repeat gets a new id, or a client would drop it as a duplicate. */
  #occurrenceOf(message: Message, repeats: number): Message {
    const changes = { [JOB_ID]: jobIdOf(message), [DELAY]: undefined, [PERIOD]: undefined, [REPEAT]: undefined };
    const occurrence = withProperties(message, changes);
    occurrence.brokerInTime = Date.now();
    if (repeats !== 0) occurrence.messageId = this.#parts.identity.nextMessageId();
    if (message.timestamp > 0 && message.expiration > 0) {
      occurrence.timestamp = Date.now();
      occurrence.expiration = message.expiration + occurrence.timestamp - message.timestamp;
    }
    return occurrence;
  }
}

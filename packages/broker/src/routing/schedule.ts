import { formatDestination, isTemporary, JavaValue, java, type Message } from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';
import { type DestinationPolicy, defaultPolicy } from '../config/index.ts';
import type { Core } from '../core.ts';
import { Agenda } from '../custody/agenda.ts';
import type { Copy, Held, Holder } from '../custody/held.ts';
import { MissingDestination, refuse } from '../refusal.ts';
import { membersOf } from './patterns.ts';
import { withProperties } from './properties.ts';
import { countPublished, route } from './router.ts';

const PREFIX = Buffer.from('AMQ_SCHEDULED_');
const REPEAT = 'AMQ_SCHEDULED_REPEAT';
const FOREVER = -1;
const MAX_REPEATS = 1000;

function amount(message: Message, name: string): number | undefined {
  const property = propertiesOf(message).get(name) ?? undefined;
  if (property === undefined) return undefined;
  const value = Number(property instanceof JavaValue ? property.value : property);
  if (!Number.isSafeInteger(value)) refuse('INVALID_ARGUMENT', `${name} must be a whole number`);
  return value;
}

/** Keeps messages whose AMQ_SCHEDULED_ properties put them off, and routes each when its time comes. */
export class Schedule implements Holder {
  readonly owner = 'schedule';
  readonly usage = { memory: 0, store: 0 };
  readonly #core: Core;
  readonly #agenda: Agenda<{ readonly held: Held }>;
  #policy: DestinationPolicy | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.#agenda = new Agenda(core.custody, ({ held }) => {
      try {
        this.#release(held);
      } catch (error) {
        core.warn('A scheduled message was dropped', error);
        core.custody.release(held, this);
      }
    });
  }

  get policy(): DestinationPolicy {
    this.#policy ??= defaultPolicy();
    return this.#policy;
  }

  /** The copy to keep here, if the message is to be put off. Throws if its properties make no sense. */
  postpone(message: Message): Copy | undefined {
    if (!this.#core.config.schedulerSupport || !message.marshalledProperties?.includes(PREFIX)) return undefined;
    const properties = propertiesOf(message);
    if (properties.has('scheduledJobId')) return undefined;
    if (properties.has('AMQ_SCHEDULED_CRON')) refuse('UNSUPPORTED', 'This broker does not support AMQ_SCHEDULED_CRON');
    if ((amount(message, REPEAT) ?? 0) > MAX_REPEATS) {
      refuse('INVALID_ARGUMENT', `${REPEAT} may be at most ${MAX_REPEATS}`);
    }
    const [delay, period] = [amount(message, 'AMQ_SCHEDULED_DELAY'), amount(message, 'AMQ_SCHEDULED_PERIOD')];
    if (delay === undefined && period === undefined) return undefined;
    return { message, holders: [this], deliverAt: Date.now() + Math.max(delay || period || 0, 0) };
  }

  put(held: Held): void {
    this.#agenda.add({ held }, held.deliverAt);
  }

  stop(): void {
    this.#agenda.stop();
  }

  #release(held: Held): void {
    const { custody, destinations } = this.#core;
    const message = custody.load(held, this);
    if (!message) return;
    const repeats = amount(message, REPEAT) ?? 0;
    const members = membersOf(message.destination).filter((each) => !isTemporary(each) || destinations.find(each));
    if (members.length === 0) throw new MissingDestination(formatDestination(message.destination));
    const targets = members.map((each) => destinations.open(each));
    const add = route(this.#core, this.#occurrenceOf(message, repeats), targets);
    if (repeats !== 0) {
      // Only one copy was admitted, so the repeats must find room of their own.
      if (custody.obstacleTo(add)) {
        this.#agenda.retry({ held });
        return;
      }
      const rest = withProperties(message, { [REPEAT]: java.int(Math.max(repeats - 1, FOREVER)) });
      add.push({
        message: rest,
        holders: [this],
        deliverAt: Date.now() + Math.max(amount(message, 'AMQ_SCHEDULED_PERIOD') ?? 0, 1),
      });
    }
    custody.transfer({ add, remove: [{ held, holder: this }], isOrdered: true }, (error) => {
      if (error) this.#agenda.retry({ held });
      else countPublished(add);
    });
  }

  /** Its time to live starts afresh, and each repeat has an id of its own, lest a client take it for a duplicate. */
  #occurrenceOf(message: Message, repeats: number): Message {
    const messageId = this.#core.nextMessageId();
    const occurrence = withProperties(message, {
      scheduledJobId: `${messageId.producerId.connectionId}:${messageId.producerSequenceId}`,
      AMQ_SCHEDULED_DELAY: undefined,
      AMQ_SCHEDULED_PERIOD: undefined,
      AMQ_SCHEDULED_REPEAT: undefined,
    });
    if (repeats !== 0) occurrence.messageId = messageId;
    if (message.timestamp > 0 && message.expiration > 0) {
      occurrence.timestamp = Date.now();
      occurrence.expiration = message.expiration + occurrence.timestamp - message.timestamp;
    }
    return occurrence;
  }
}

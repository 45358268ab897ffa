import { isTopic, java, type Message } from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';
import type { DestinationPolicy } from '../config/index.ts';
import type { Core } from '../core.ts';
import { Agenda } from '../custody/agenda.ts';
import type { Hold } from '../custody/held.ts';
import { withProperties } from './properties.ts';
import { type Routed, redirected, route } from './router.ts';

type Rules = DestinationPolicy['deadLetter'];

const CAUSE = 'dlqDeliveryFailureCause';

/** Whether a message has been dead-lettered, by this broker or another. */
export function isDeadLetter(message: Message): boolean {
  return !!message.marshalledProperties?.includes(CAUSE) && propertiesOf(message).has(CAUSE);
}

function queueNameFor({ destination }: Message, rules: Rules): string {
  if (rules.strategy === 'shared') return rules.queue;
  if (isTopic(destination)) return rules.topicPrefix + destination.name + rules.topicSuffix;
  return rules.queuePrefix + destination.name + rules.queueSuffix;
}

function deadLetterOf(message: Message, rules: Rules, cause: string | undefined): Message | undefined {
  const isKept = (message.persistent || rules.processNonPersistent) && (cause !== undefined || rules.processExpired);
  const name = queueNameFor(message, rules);
  if (rules.strategy === 'discard' || !isKept || name === message.destination.name) return undefined;
  const letter = withProperties(redirected(message, { kind: 'queue', name }), {
    [CAUSE]: cause ?? `java.lang.Throwable: Message Expired. Expiration:${message.expiration}`,
    ...(rules.expiration === 0 && { originalExpiration: java.long(BigInt.asIntN(64, BigInt(message.expiration))) }),
    ...(!message.persistent && { originalDeliveryMode: 'NON_PERSISTENT' }),
  });
  letter.persistent = true;
  letter.expiration = rules.expiration && Date.now() + rules.expiration;
  return letter;
}

/** A message to be buried: one that has been rejected for a cause, or else has expired. */
type Burial = Hold & { readonly cause?: string | undefined };

/** Moves messages to their dead-letter queues, or drops them, as their policies say. Limits do not apply. */
export class DeadLetters {
  readonly #core: Core;
  readonly #agenda: Agenda<Burial>;

  constructor(core: Core) {
    this.#core = core;
    this.#agenda = new Agenda(core.custody, (burial) => this.bury(burial));
  }

  /** Buries a message now, or else once the disk has room. */
  bury(burial: Burial): void {
    const { held, holder, cause } = burial;
    const { custody } = this.#core;
    const message = custody.load(held, holder);
    try {
      const add = message ? this.#route(message, holder.policy, cause) : [];
      if (add.length === 0) custody.release(held, holder);
      else custody.transfer({ add, remove: [burial] }, (error) => error && this.#agenda.retry(burial));
    } catch (error) {
      this.#core.warn('A message could not be dead-lettered, and is set aside until the next start', error);
    }
  }

  /** Buries an expired message in its turn, since a whole backlog can expire at once. */
  expire(hold: Hold): void {
    this.#agenda.add(hold, 0);
  }

  /** What is kept in place of the copies of a message that has expired before it could be taken. */
  inPlaceOf(copies: readonly Routed[]): Routed[] {
    return copies.flatMap(({ message }) => this.#route(message, this.#core.policyFor(message.destination), undefined));
  }

  stop(): void {
    this.#agenda.stop();
  }

  #route(message: Message, { deadLetter }: DestinationPolicy, cause: string | undefined): Routed[] {
    const letter = deadLetterOf(message, deadLetter, cause);
    return letter ? route(this.#core, letter) : [];
  }
}

import { isTopic, java, type Message } from '@steadywire/openwire';
import type { DestinationPolicy } from '../config/index.ts';
import type { Core } from '../core.ts';
import type { Hold } from '../custody/held.ts';
import { withProperties } from './properties.ts';
import { redirected, route } from './router.ts';

type Rules = DestinationPolicy['deadLetter'];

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
    dlqDeliveryFailureCause: cause ?? `java.lang.Throwable: Message Expired. Expiration:${message.expiration}`,
    ...(rules.expiration === 0 && { originalExpiration: java.long(BigInt.asIntN(64, BigInt(message.expiration))) }),
    ...(!message.persistent && { originalDeliveryMode: 'NON_PERSISTENT' }),
  });
  letter.persistent = true;
  letter.expiration = rules.expiration && Date.now() + rules.expiration;
  return letter;
}

/** Moves a message that has expired, or been rejected for a cause, to its dead-letter queue. Limits do not apply. */
export function bury(core: Core, hold: Hold, cause: string | undefined): void {
  const { held, holder } = hold;
  const message = core.custody.load(held, holder);
  const onError = (error: unknown): void => {
    if (error) core.warn('A message could not be dead-lettered, and is set aside until the next start', error);
  };
  try {
    const letter = message && deadLetterOf(message, holder.policy.deadLetter, cause);
    if (letter) core.custody.transfer({ add: route(core, letter), remove: [hold] }, onError);
    else core.custody.release(held, holder);
  } catch (error) {
    onError(error);
  }
}

// One message id can stand for several messages. These tell them apart.
import type { Message } from './commands.ts';
import { type Destination, isComposite, isTopic } from './destination.ts';

/** ActiveMQ adds one or both of these properties to a dead letter. */
const DEAD_LETTER_MARKS = ['dlqDeliveryFailureCause', 'originalExpiration'];

/**
 * Whether a message was moved or dead-lettered, which can happen to one id many times: to a topic's, once for each
 * subscription. A virtual topic or a composite leaves an original destination too, but copies each send once.
 */
export function wasMoved({ originalDestination: origin, marshalledProperties }: Message): boolean {
  if (!origin) return false;
  if (!isTopic(origin) && !isComposite(origin)) return true;
  return DEAD_LETTER_MARKS.some((name) => marshalledProperties?.includes(name));
}

/** Names the queue or topic that holds a message. `source` is the destination of its dispatch. */
export function placeOf({ destination: { kind, name } }: Message, source?: Destination | null): string {
  // Under setOriginalDestination="false", a virtual topic's copies name the topic, and only a dispatch names the queue.
  return kind === 'topic' && source?.kind === 'queue' ? `${name},${source.name}` : name;
}

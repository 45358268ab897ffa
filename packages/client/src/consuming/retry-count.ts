import { decodeMap, type Message } from '@steadywire/openwire';

/** On the copy that `retry` schedules: the tries that are used up, and the queue on which they were. */
export const RETRY_PROPERTY = 'steadywireRetries';
const NAME_BYTES = Buffer.from(RETRY_PROPERTY);

export function formatRetryCount(count: number, queue: string): string {
  return `${count} ${queue}`;
}

/** Looks at the bytes, so that other messages' properties need not be decoded. */
export function mayHaveRetryCount({ marshalledProperties }: Message): boolean {
  return marshalledProperties?.includes(NAME_BYTES) === true;
}

/** Zero on any other queue, such as that of the dead letters. */
export function retryCountOf(message: Message): number {
  if (!mayHaveRetryCount(message)) return 0;
  try {
    const written = String(decodeMap(message.marshalledProperties).get(RETRY_PROPERTY));
    const count = Number.parseInt(written, 10);
    return count > 0 && written === formatRetryCount(count, message.destination.name) ? count : 0;
  } catch {
    // The application is told when it reads the properties.
    return 0;
  }
}

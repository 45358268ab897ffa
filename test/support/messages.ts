import type { Client, Message } from 'steadywire';

/** `count` whole numbers in a row. */
export const numbers = (count: number, first = 0): number[] =>
  Array.from({ length: count }, (_, index) => first + index);

/** The same as text, for message bodies. */
export const numbered = (count: number, first = 1): string[] => numbers(count, first).map(String);

const asText = (message: Message): unknown => message.text();

export const asJson = (message: Message): unknown => message.json();

export const texts = (messages: Message[]) => messages.map(asText);

/** The queue that takes the dead letters of this client's broker. */
export const deadLetterQueueOf = ({ status }: Client): string =>
  status.broker?.product === 'ActiveMQ Artemis' ? 'DLQ' : 'ActiveMQ.DLQ';

/** Starts a consumer. `bodies` grows by what `read` makes of each message, until `close()`. */
export async function subscribe(client: Client, destination: string, options = {}, read = asText) {
  const bodies: unknown[] = [];
  const consumer = await client.consume(destination, (message) => void bodies.push(read(message)), options);
  return { bodies, close: () => consumer.close() };
}

/** Starts a consumer that lasts as long as its client, and returns the list that it fills. */
export async function collect(client: Client, destination: string, options = {}, read = asText) {
  return (await subscribe(client, destination, options, read)).bodies;
}

/** The same for JSON bodies. */
export const collectJson = (client: Client, destination: string, options = {}) =>
  collect(client, destination, options, asJson);

/** What `read` makes of each message that waits in a queue. The messages stay there. */
export async function browse(client: Client, queue: string, read = asText) {
  const bodies: unknown[] = [];
  for await (const message of client.browse(queue)) bodies.push(read(message));
  return bodies;
}

/** The same for JSON bodies. */
export const browseJson = (client: Client, queue: string) => browse(client, queue, asJson);

import { parseDestination } from '../destination.ts';
import type { Markers } from './crash-guard.ts';
import type { ConsumerContext } from './deliveries.ts';
import { Receiver } from './receiver.ts';
import type { Subscription } from './subscription.ts';

/** Its name matches no wildcard of the queues that it guards. */
const QUEUE = 'Steadywire.Suspects';
/** Longer than a supervisor waits between restarts. */
const MARKER_TTL = 24 * 60 * 60 * 1000;
const TIMEOUT = 5000;
/** How long to wait for a marker that another worker may have taken. */
const REMOVAL_WAIT = 1000;

type Open = (
  target: ReturnType<typeof parseDestination>,
  options: { selector: string; prefetch: number; exclusive: false },
  role: 'browser' | 'internal',
) => Subscription;

/** Keeps markers as empty messages in one queue. They are not persistent, as a broker's delivery counts are not. */
export class CrashMarkers implements Markers {
  readonly #context: Pick<ConsumerContext, 'connection' | 'send'>;
  readonly #open: Open;

  constructor(context: Pick<ConsumerContext, 'connection' | 'send'>, open: Open) {
    this.#context = context;
    this.#open = open;
  }

  count(key: string): Promise<number> {
    return this.#read(key, 'browser', async (receiver) => {
      let count = 0;
      while (await receiver.next({ timeout: TIMEOUT })) count++;
      return count;
    });
  }

  async add(key: string): Promise<void> {
    const options = { correlationId: digest(key), persistent: false, ttl: MARKER_TTL, timeout: TIMEOUT };
    await this.#context.send(QUEUE, '', options);
  }

  remove(key: string, count: number): Promise<void> {
    const { connection } = this.#context;
    return this.#read(key, 'internal', async (receiver) => {
      await receiver.subscription.accepted;
      for (let left = count; left > 0; ) {
        await connection.linked;
        const { linkNumber } = connection;
        const marker = await receiver.next({ timeout: REMOVAL_WAIT });
        if (await marker?.ack()) left--;
        else if (linkNumber === connection.linkNumber) return;
      }
    });
  }

  async #read<T>(key: string, role: 'browser' | 'internal', read: (receiver: Receiver) => Promise<T>): Promise<T> {
    const options = { selector: `JMSCorrelationID = '${digest(key)}'`, prefetch: 100, exclusive: false } as const;
    const subscription = this.#open(parseDestination(QUEUE), options, role);
    try {
      return await read(new Receiver(subscription));
    } finally {
      await subscription.close();
    }
  }
}

function digest(key: string): string {
  // Importing node:crypto would add 2 ms to the start of every client.
  return process.getBuiltinModule('node:crypto').createHash('sha256').update(key).digest('base64url');
}

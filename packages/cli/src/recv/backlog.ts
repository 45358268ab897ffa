import { arrivalTimeOf, type DestinationStats, type Message } from '@steadywire/client';
import { SteadywireError } from '@steadywire/errors';
import { readJolokia } from '../common/jolokia.ts';
import type { CliSession } from '../common/session.ts';
import type { ReceiveFlags } from './flags.ts';

/** Undefined if the broker will not tell this user. */
export async function figuresOf(
  { client, stopping: signal }: CliSession,
  queues: string,
  flags: ReceiveFlags,
  consumers = false,
): Promise<DestinationStats[] | undefined> {
  const jolokia = readJolokia(flags);
  return client.stats(queues, { jolokia, consumers, signal, timeout: Number.POSITIVE_INFINITY }).catch((error) => {
    const isRefusal =
      error instanceof SteadywireError && /^(UNSUPPORTED|NOT_AUTHORIZED|BROKER_ERROR)$/.test(error.code);
    if (jolokia || !isRefusal) throw error;
    return undefined;
  });
}

export function depthOf(rows: readonly DestinationStats[] | undefined): number | undefined {
  if (!rows?.length || rows.some(({ depth }) => depth === null)) return undefined;
  return rows.reduce((sum, { depth }) => sum + (depth ?? 0), 0);
}

/** The broker's clock, read from a message to a temporary topic. Without the right to one, this machine's. */
async function brokerTime({ client, stopping: signal }: CliSession): Promise<number> {
  try {
    await using topic = await client.createTemporary('topic', { signal });
    await using echoes = client.messages(topic.name, { signal, timeout: 5000 });
    await echoes.ready;
    await client.send(topic.name, '', { persistent: false, signal, timeout: 5000 });
    const { value: echo } = await echoes.next();
    return (echo && arrivalTimeOf(echo)) || Date.now();
  } catch (error) {
    if (signal.aborted) throw error;
    return Date.now();
  }
}

/** The messages that some queues held at one moment. A purge or a replay keeps to them, so that it ends. */
export class QueueSnapshot {
  readonly queues: string[];
  readonly #startedAt: number;
  /** How many there were, if the broker tells. */
  readonly depth: number | undefined;

  private constructor(queues: string[], startedAt: number, depth?: number) {
    this.queues = queues;
    this.#startedAt = startedAt;
    this.depth = depth;
  }

  /** `queues` are keys, such as `queue://orders`. */
  static async measure(session: CliSession, queues: string[], flags: ReceiveFlags): Promise<QueueSnapshot> {
    const depth = depthOf(await figuresOf(session, queues.join(), flags));
    return new QueueSnapshot(queues, await brokerTime(session), depth);
  }

  includes(message: Message): boolean {
    return arrivalTimeOf(message) <= this.#startedAt;
  }
}

import { arrivalTimeOf, type DestinationStats, type Message } from '@steadywire/client';
import { SteadywireError } from '@steadywire/errors';
import { readJolokia } from '../common/jolokia.ts';
import type { CliSession } from '../common/session.ts';
import { describeSubscription } from '../stat/columns.ts';
import type { ReceiveFlags } from './flags.ts';

const MAX_HOLDERS_NAMED = 5;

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

function depthOf(rows: readonly DestinationStats[] | undefined): number | undefined {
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
  readonly #session: CliSession;
  readonly #queues: string[];
  readonly #flags: ReceiveFlags;
  readonly #startedAt: number;
  /** How many there were, if the broker tells. */
  readonly depth: number | undefined;

  private constructor(session: CliSession, queues: string[], flags: ReceiveFlags, startedAt: number, depth?: number) {
    this.#session = session;
    this.#queues = queues;
    this.#flags = flags;
    this.#startedAt = startedAt;
    this.depth = depth;
  }

  /** `queues` are keys, such as `queue://orders`. */
  static async measure(session: CliSession, queues: string[], flags: ReceiveFlags): Promise<QueueSnapshot> {
    const depth = depthOf(await figuresOf(session, queues.join(), flags));
    return new QueueSnapshot(session, queues, flags, await brokerTime(session), depth);
  }

  includes(message: Message): boolean {
    return arrivalTimeOf(message) <= this.#startedAt;
  }

  /** Says what is left beyond the messages that this command has seen, and who holds it. Undefined if nothing is. */
  async describeRest(seen: number, kept: number): Promise<string | undefined> {
    if (this.depth !== undefined && seen >= this.depth) return undefined;
    const rows = await figuresOf(this.#session, this.#queues.join(), this.#flags, true);
    const now = depthOf(rows);
    const isKnown = now !== undefined && this.depth !== undefined;
    const rest = isKnown ? Math.min(now - kept, this.depth - seen) : (await this.#countByBrowsing()) - kept;
    if (rest <= 0) return undefined;
    const holders = (rows ?? [])
      .flatMap(({ subscriptions = [] }) => subscriptions)
      .filter(({ inFlight }) => inFlight !== 0);
    const why =
      holders.length > 0
        ? `other consumers hold them: ${holders.slice(0, MAX_HOLDERS_NAMED).map(describeSubscription).join('; ')}`
        : 'the broker did not hand them over; another consumer may hold them';
    return `${isKnown ? '' : 'At least '}${rest} more left, as ${why}`;
  }

  async #countByBrowsing(): Promise<number> {
    const { client, stopping: signal } = this.#session;
    let count = 0;
    for (const queue of this.#queues) {
      for await (const message of client.browse(queue, { signal })) if (this.includes(message)) count++;
    }
    return count;
  }
}

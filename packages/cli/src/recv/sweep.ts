// --purge and --replay, which each pass once over what was in the queues at the start.
import { createInterface } from 'node:readline/promises';
import { type Message, selector as quoted } from '@steadywire/client';
import { isArtemis } from '@steadywire/transports';
import { checkDestination } from '../common/destination.ts';
import { Exit, Failure } from '../common/failure.ts';
import type { CliSession } from '../common/session.ts';
import { counted } from '../common/style.ts';
import { QueueSnapshot } from './backlog.ts';
import { isMissing } from './browse.ts';
import type { ReceiveFlags } from './flags.ts';
import type { Counts, Route } from './sinks.ts';
import { type ConsumerSource, type MessageSource, openConsumers } from './source.ts';

/** How long the broker has to hand over the next message, before the rest count as held by others. */
const IDLE_TIME = 2000;

async function confirm({ progress, stopping: signal }: CliSession, what: string): Promise<void> {
  progress.isPaused = true;
  const prompt = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const ended = new Promise<string>((resolve) => prompt.once('close', () => resolve('')));
  const answer = await Promise.race([prompt.question(`Remove ${what} for good? [y/N] `, { signal }), ended]).finally(
    () => prompt.close(),
  );
  progress.isPaused = false;
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure(Exit.failed, 'Not confirmed');
}

function isOnArtemis({ client }: CliSession): boolean {
  const { broker } = client.status;
  return broker !== undefined && isArtemis(broker);
}

/** Where a dead letter goes back to. Artemis hides its origin from OpenWire, but lets a selector test it. */
export function replayRoute(session: CliSession, { origin, includeTopics }: ReceiveFlags): Route {
  return ({ originalDestination }) => {
    const isHidden = originalDestination === undefined && isOnArtemis(session);
    const destination = isHidden && origin ? checkDestination(origin) : originalDestination;
    if (!destination)
      return { refusal: `it has no original destination${isHidden ? '; on Artemis, name it with --origin' : ''}` };
    if (!destination.startsWith('topic://') || includeTopics) return { destination };
    return { refusal: `every subscriber of ${destination} would get it again; --include-topics allows that` };
  };
}

/** The messages that the queues held at the start. Later ones are held back, and return to the broker at the end. */
class BacklogSource implements MessageSource {
  readonly #consumers: ConsumerSource;
  readonly #backlog: QueueSnapshot;
  readonly #counts: Counts;
  readonly #flags: ReceiveFlags;
  readonly #isWanted: (message: Message) => boolean;
  /** Those of other origins. They stay unacknowledged, and may come twice. */
  readonly #passedOver = new Set<string>();

  constructor(
    consumers: ConsumerSource,
    backlog: QueueSnapshot,
    counts: Counts,
    flags: ReceiveFlags,
    isWanted: (message: Message) => boolean,
  ) {
    this.#consumers = consumers;
    this.#backlog = backlog;
    this.#counts = counts;
    this.#flags = flags;
    this.#isWanted = isWanted;
  }

  async take(limit: number): Promise<Message[]> {
    const { depth = Number.POSITIVE_INFINITY } = this.#backlog;
    const idleTime = this.#flags.timeout ?? IDLE_TIME;
    const isDone = (): boolean => this.#counts.done + this.#counts.left + this.#passedOver.size >= depth;
    for (let foundAt = performance.now(); !isDone(); ) {
      const batch = await this.#consumers.take(limit);
      const old = batch.filter((message) => this.#backlog.includes(message) && !this.#counts.isOwn(message));
      const wanted = old.filter(this.#isWanted);
      for (const message of old)
        if (!this.#isWanted(message)) this.#passedOver.add(`${message.id} ${message.originalDestination}`);
      if (wanted.length > 0) return wanted;
      if (old.length > 0) foundAt = performance.now();
      else if (batch.length === 0 || performance.now() - foundAt > idleTime) break;
    }
    return [];
  }

  async finish(): Promise<void> {
    await this.#consumers.close();
    const { done, left } = this.#counts;
    const { selector, count = Number.POSITIVE_INFINITY } = this.#flags;
    // What a selector or a count leaves is meant to stay.
    if (selector !== undefined || done + left >= count) return;
    const kept = left + this.#passedOver.size;
    const rest = await this.#backlog.describeRest(done + kept, kept);
    if (rest) throw new Failure(Exit.failed, rest);
  }
}

export async function openBacklog(
  session: CliSession,
  destinations: string[],
  counts: Counts,
  given: ReceiveFlags,
): Promise<MessageSource> {
  const queues: string[] = [];
  for (const queue of destinations) if (!(await isMissing(session, queue, given))) queues.push(queue);
  if (queues.length === 0) return { take: async () => [] };
  const keys = queues.map(checkDestination);
  const backlog = await QueueSnapshot.measure(session, keys, given);
  if (given.purge && !given.yes && process.stdin.isTTY) {
    const isAll = backlog.depth !== undefined && given.selector === undefined && given.count === undefined;
    await confirm(session, `${isAll ? counted(backlog.depth, 'message') : 'messages'} from ${keys.join(', ')}`);
  }
  const origin = given.origin && checkDestination(given.origin);
  const isBySelector = origin && isOnArtemis(session);
  const byOrigin = isBySelector ? quoted`_AMQ_ORIG_ADDRESS = ${origin.replace(/^.*?:\/\//, '')}` : undefined;
  const selector = byOrigin && given.selector ? `${byOrigin} AND (${given.selector})` : (byOrigin ?? given.selector);
  const flags = { ...given, selector };
  const consumers = await openConsumers(session, queues, { ...flags, timeout: flags.timeout ?? IDLE_TIME });
  const isWanted = (message: Message): boolean => !origin || !!isBySelector || message.originalDestination === origin;
  return new BacklogSource(consumers, backlog, counts, flags, isWanted);
}

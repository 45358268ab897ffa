// --purge and --replay, which each pass once over what was in the queues at the start.
import { createInterface } from 'node:readline/promises';
import type { Message } from '@steadywire/client';
import { checkDestination } from '../common/destination.ts';
import { Exit, Failure } from '../common/failure.ts';
import type { CliSession } from '../common/session.ts';
import { counted } from '../common/style.ts';
import { QueueSnapshot } from './backlog.ts';
import { isMissing } from './browse.ts';
import type { ReceiveFlags } from './flags.ts';
import { type Choice, choose } from './origin.ts';
import { describeRemainder } from './remainder.ts';
import type { Counts } from './sinks.ts';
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

/** The messages that the queues held at the start. Later ones are held back, and return to the broker at the end. */
class BacklogSource implements MessageSource {
  readonly #session: CliSession;
  readonly #consumers: ConsumerSource;
  readonly #backlog: QueueSnapshot;
  readonly #counts: Counts;
  readonly #flags: ReceiveFlags;
  readonly #choice: Choice;
  /** Those of other origins. They stay unacknowledged, and may come twice. */
  readonly #passedOver = new Set<string>();

  constructor(
    session: CliSession,
    consumers: ConsumerSource,
    backlog: QueueSnapshot,
    counts: Counts,
    flags: ReceiveFlags,
    choice: Choice,
  ) {
    this.#session = session;
    this.#consumers = consumers;
    this.#backlog = backlog;
    this.#counts = counts;
    this.#flags = flags;
    this.#choice = choice;
  }

  async take(limit: number): Promise<Message[]> {
    const { depth = Number.POSITIVE_INFINITY } = this.#backlog;
    const idleTime = this.#flags.timeout ?? IDLE_TIME;
    const isDone = (): boolean => this.#counts.done + this.#counts.left + this.#passedOver.size >= depth;
    for (let foundAt = performance.now(); !isDone(); ) {
      const batch = await this.#consumers.take(limit);
      const old = batch.filter((message) => this.#backlog.includes(message) && !this.#counts.isOwn(message));
      const wanted = old.filter(this.#choice.isWanted);
      for (const message of old)
        if (!this.#choice.isWanted(message)) this.#passedOver.add(`${message.id} ${message.originalDestination}`);
      if (wanted.length > 0) return wanted;
      if (old.length > 0) foundAt = performance.now();
      else if (batch.length === 0 || performance.now() - foundAt > idleTime) break;
    }
    return [];
  }

  async finish(): Promise<void> {
    await this.#consumers.close();
    const { done, left } = this.#counts;
    const { origin, count = Number.POSITIVE_INFINITY } = this.#flags;
    // What a count leaves is meant to stay.
    if (done + left >= count) return;
    const pass = { backlog: this.#backlog, choice: this.#choice, done, left, passedOver: this.#passedOver.size };
    const rest = await describeRemainder(this.#session, pass, this.#flags);
    if (rest) throw new Failure(Exit.failed, rest);
    if (origin !== undefined && done + left === 0)
      this.#session.progress.note(`Found none from ${checkDestination(origin)}; --summary lists the origins`);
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
  const choice = choose(session, given);
  const { selector, prefetch } = choice;
  const timeout = given.timeout ?? IDLE_TIME;
  const consumers = await openConsumers(session, queues, { ...given, selector, prefetch, timeout });
  return new BacklogSource(session, consumers, backlog, counts, given, choice);
}

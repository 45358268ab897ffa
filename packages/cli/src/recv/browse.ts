import type { BrowseStream, Message } from '@steadywire/client';
import { SteadywireError } from '@steadywire/errors';
import { checkDestination } from '../common/destination.ts';
import { Exit, Failure } from '../common/failure.ts';
import { readJolokia } from '../common/jolokia.ts';
import type { CliSession } from '../common/session.ts';
import { figuresOf } from './backlog.ts';
import type { ReceiveFlags } from './flags.ts';
import type { MessageSource } from './source.ts';

/** Whether the broker says that there is no such queue. To browse or consume it would create it. */
export async function isMissing(session: CliSession, queue: string, flags: ReceiveFlags): Promise<boolean> {
  const key = checkDestination(queue);
  // Statistics list Artemis's address::queue under its topic.
  if (!key.startsWith('queue://') || key.includes('::')) return false;
  const isAbsent = (await figuresOf(session, key, flags))?.length === 0;
  if (isAbsent) session.progress.note(`The broker has no ${key}; mq-stat lists its queues`);
  return isAbsent;
}

/** What is in the queues, one queue after another. */
export class BrowserSource implements MessageSource {
  readonly #session: CliSession;
  readonly #flags: ReceiveFlags;
  readonly #left: string[];
  #browser: BrowseStream | undefined;
  #isIncomplete = false;

  constructor(session: CliSession, queues: string[], flags: ReceiveFlags) {
    this.#session = session;
    this.#flags = flags;
    this.#left = [...queues];
  }

  async take(limit: number): Promise<Message[]> {
    const batch: Message[] = [];
    while (batch.length < limit && (this.#browser || this.#left.length > 0)) {
      this.#browser ??= await this.#open(this.#left.shift() as string);
      const next = await this.#browser?.next().catch((error) => this.#noteCut(error));
      if (next && !next.done) {
        batch.push(next.value);
      } else {
        this.#isIncomplete ||= this.#browser?.mayBeIncomplete === true;
        this.#browser = undefined;
      }
    }
    return batch;
  }

  /** Called once all has been printed, since a part of a queue is still worth having. */
  async finish(): Promise<void> {
    if (!this.#isIncomplete || this.#flags.allowPartial) return;
    const hint = this.#flags.summary ? '' : '; without --browse, all is read and removed';
    throw new Failure(Exit.failed, `This may not be the whole queue. --allow-partial accepts that${hint}`);
  }

  async #open(queue: string): Promise<BrowseStream | undefined> {
    const { selector, timeout } = this.#flags;
    const { client, stopping: signal } = this.#session;
    if (await isMissing(this.#session, queue, this.#flags)) return undefined;
    return client.browse(queue, { selector, timeout, signal, jolokia: readJolokia(this.#flags) });
  }

  #noteCut(error: unknown): undefined {
    if (!(error instanceof SteadywireError) || error.code !== 'BROWSE_INCOMPLETE') throw error;
    this.#session.progress.note(error.message);
    this.#isIncomplete = true;
  }
}

import type { Message } from '@steadywire/client';
import type { CliSession } from '../common/session.ts';
import type { ReceiveFlags } from './flags.ts';
import type { MessageSource } from './source.ts';

/** What is in the queues, one queue after another. */
export function browserSource(
  session: CliSession,
  queues: string[],
  { selector, timeout }: ReceiveFlags,
): MessageSource {
  const left = [...queues];
  let browser: AsyncIterator<Message> | undefined;
  return {
    async take(limit) {
      const batch: Message[] = [];
      while (batch.length < limit && (browser || left.length > 0)) {
        browser ??= session.client.browse(left.shift() as string, { selector, timeout, signal: session.stopping });
        const next = await browser.next();
        if (next.done) browser = undefined;
        else batch.push(next.value);
      }
      return batch;
    },
  };
}

import { type Message, wireMessageOf } from '@steadywire/client';
import type { Session } from '../common/session.ts';
import type { ReceiveFlags } from './flags.ts';
import type { Intake } from './intake.ts';

/** What is in the queues, one queue after another. */
export async function browsingIntake(
  session: Session,
  queues: string[],
  { selector, timeout }: ReceiveFlags,
): Promise<Intake> {
  const matches = await filterFor(selector);
  const left = [...queues];
  let browser: AsyncIterator<Message> | undefined;
  return {
    async take(limit) {
      const batch: Message[] = [];
      while (batch.length < limit && (browser || left.length > 0)) {
        browser ??= session.client.browse(left.shift() as string, { timeout, signal: session.stopping });
        const next = await browser.next();
        if (next.done) browser = undefined;
        else if (matches(next.value)) batch.push(next.value);
      }
      return batch;
    },
  };
}

/** The selector is applied here, because ActiveMQ ends a browse at the first page that holds no match. */
async function filterFor(selector: string | undefined): Promise<(message: Message) => boolean> {
  if (!selector?.trim()) return () => true;
  const { compileSelector, lookUp } = await import('@steadywire/broker');
  const selects = compileSelector(selector);
  return (message) => selects((name) => lookUp(wireMessageOf(message), name));
}

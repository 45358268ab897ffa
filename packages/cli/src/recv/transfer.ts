// --move-to with --to-url. No transaction spans two brokers, so a death between a send and its ack doubles a message.
import { SendError } from '@steadywire/errors';
import { readAccess } from '../common/access.ts';
import { checkDestination } from '../common/destination.ts';
import { Exit, Failure, misuse } from '../common/failure.ts';
import { CliSession } from '../common/session.ts';
import type { ReceiveFlags } from './flags.ts';
import { type Counts, keptHeaders, leave, type Sink } from './sinks.ts';

/** So many refusals are no fault of single messages. Those that are left also fill the prefetch, and would stall the move. */
const MAX_LEFT = 100;

/** The other broker has a login of its own, so that the first one's password is never sent to it. */
export function openTarget(flags: ReceiveFlags, connectTimeout: number | undefined): CliSession {
  const { toUrl: url, toUser: user, toPasswordFile: passwordFile, toCa: ca } = flags;
  const { MQ_TO_USER: MQ_USER, MQ_TO_PASSWORD: MQ_PASSWORD } = process.env;
  const access = readAccess({ url, user, passwordFile, ca }, { MQ_USER, MQ_PASSWORD });
  return new CliSession(
    access,
    { connectTimeout },
    { name: 'mq-recv', verb: 'sent', isLive: false, count: ({ counters }) => counters.sent },
  );
}

export async function connectTarget(
  source: CliSession,
  target: CliSession,
  queues: string[],
  { moveTo = '', count }: ReceiveFlags,
): Promise<void> {
  await target.connect();
  const isSameBroker = source.client.status.broker?.id === target.client.status.broker?.id;
  if (isSameBroker && count === undefined && queues.map(checkDestination).includes(checkDestination(moveTo))) {
    throw misuse('--to-url leads to the same broker, so the move would never end');
  }
}

/** Whether the other broker may well take the next message. One that it never takes must not end every run. */
function isAboutMessage(error: unknown): error is SendError {
  return (
    error instanceof SendError && error.outcome !== 'unknown' && /^(BROKER_ERROR|MESSAGE_TOO_LARGE)$/.test(error.code)
  );
}

/** Acknowledges each message only once the other broker has confirmed its copy. */
export function transferringSink(source: CliSession, target: CliSession, counts: Counts, destination: string): Sink {
  source.client.on('closed', () => void target.client.close({ timeout: 0 }));
  return async (batch) => {
    const results = await Promise.allSettled(
      batch.map(async (message) => {
        if (message.bodyType === 'blob') return leave(source, counts, message, 'a BlobMessage cannot be sent on');
        try {
          await target.client.send(destination, message, keptHeaders(message));
        } catch (error) {
          if (!isAboutMessage(error)) throw error;
          return leave(source, counts, message, error.message);
        }
        void message.ack();
        counts.done++;
      }),
    );
    const failure = results.find((result) => result.status === 'rejected');
    if (failure) throw target.explain(failure.reason);
    if (counts.left >= MAX_LEFT) throw new Failure(Exit.failed, `Stopped, with ${counts.left} messages left behind`);
  };
}

// --move-to with --to-url. No transaction spans two brokers, so a death between a send and its ack doubles a message.
import { readAccess } from '../common/access.ts';
import { checkDestination } from '../common/destination.ts';
import { misuse } from '../common/failure.ts';
import { CliSession } from '../common/session.ts';
import type { ReceiveFlags } from './flags.ts';
import { type Counts, keptHeaders, leave, type Sink } from './sinks.ts';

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

/** Acknowledges each message only once the other broker has confirmed its copy. */
export function transferringSink(source: CliSession, target: CliSession, counts: Counts, destination: string): Sink {
  source.client.on('closed', () => void target.client.close({ timeout: 0 }));
  return async (batch) => {
    const results = await Promise.allSettled(
      batch.map(async (message) => {
        if (message.bodyType === 'blob') return leave(source, counts, message, 'a BlobMessage cannot be sent on');
        await target.client.send(destination, message, keptHeaders(message));
        void message.ack();
        counts.done++;
      }),
    );
    const failure = results.find((result) => result.status === 'rejected');
    if (failure) throw target.explain(failure.reason);
  };
}

import { envelope, SendAllError, type SendCounts } from '@steadywire/client';
import { messageOf, SendError, SteadywireError } from '@steadywire/errors';
import { readAccess } from '../common/access.ts';
import { checkDestination } from '../common/destination.ts';
import { Exit, exitCodeOf, Failure } from '../common/failure.ts';
import { CliSession } from '../common/session.ts';
import { counted } from '../common/style.ts';
import type { SendFlags } from './flags.ts';
import { Input } from './input.ts';

interface Job {
  readonly session: CliSession;
  readonly input: Input;
  readonly destination: string;
  readonly flags: SendFlags;
  /** What is known so far of the messages taken from the input. */
  readonly counts: { -readonly [Outcome in keyof SendCounts]: number };
}

/** Runs mq-send. It returns only if every message was confirmed. */
export async function send(destination: string, body: string | undefined, flags: SendFlags): Promise<void> {
  checkDestination(destination);
  const input = new Input(body, flags);
  const isTyped = input.readsStdin && process.stdin.isTTY;
  const counts = { confirmed: 0, 'not-sent': 0, refused: 0, unknown: 0 };
  await using session = new CliSession(readAccess(flags), flags, {
    name: 'mq-send',
    verb: flags.transaction ? 'in the transaction' : 'confirmed',
    isLive: !isTyped && !flags.request,
    count: ({ counters }) => counters.sent || counts['not-sent'],
  });
  const job = { session, input, destination, flags, counts };
  try {
    await session.connect();
    if (isTyped) session.progress.note(`Type ${flags.whole ? 'the message' : 'one message a line'}; Ctrl-D ends`);
    await (flags.transaction ? sendInTransaction : flags.request ? sendRequests : sendEach)(job);
  } catch (error) {
    throw shortfall(job, error);
  }
  session.summarize(`${counted(counts.confirmed, 'message')} confirmed`);
}

async function sendEach({ session, input, destination, flags, counts }: Job): Promise<void> {
  const messages = input.messages(session, ({ body, options }) => (flags.json ? envelope(body, options) : body));
  try {
    const { count } = await session.client.sendAll(destination, messages, { ...input.headers, timeout: flags.timeout });
    counts.confirmed = count;
  } catch (error) {
    if (!(error instanceof SendAllError)) throw error;
    Object.assign(counts, error.counts);
    throw error.cause;
  }
}

async function sendInTransaction({ session, input, destination, counts }: Job): Promise<void> {
  let outcome: keyof SendCounts = 'not-sent';
  try {
    await session.client.transaction(async (transaction) => {
      for await (const { body, options } of input.messages(session, (message) => message)) {
        counts['not-sent']++;
        await transaction.send(destination, body, options);
      }
    });
    outcome = 'confirmed';
  } catch (error) {
    if (error instanceof SteadywireError && error.code === 'TRANSACTION_UNKNOWN') outcome = 'unknown';
    throw error;
  } finally {
    Object.assign(counts, { 'not-sent': 0, [outcome]: counts['not-sent'] });
  }
}

async function sendRequests({ session, input, destination, flags, counts }: Job): Promise<void> {
  const [{ Output }, { chooseView }] = await Promise.all([
    import('../common/output.ts'),
    import('../records/views.ts'),
  ]);
  const { client, progress } = session;
  const output = new Output(progress);
  const view = chooseView(flags);
  for await (const { body, options } of input.messages(session, (message) => message)) {
    const { replyTo: _, ...headers } = options;
    const reply = await client.request(destination, body, { ...headers, timeout: flags.timeout }).catch((error) => {
      const isConfirmed = client.status.counters.sent > counts.confirmed;
      counts[error instanceof SendError ? error.outcome : isConfirmed ? 'confirmed' : 'unknown']++;
      throw error;
    });
    counts.confirmed++;
    await output.write([view.show(reply), view.terminator]);
  }
}

/** Says why the run ended early, and what became of the messages. */
function shortfall({ session, input, counts }: Job, error: unknown): Failure {
  const explained = session.explain(error);
  // Only the message that was read last can fail in this way, so its line is known.
  const isMalformed =
    explained instanceof SendError && explained.outcome === 'not-sent' && exitCodeOf(explained) === Exit.usage;
  const cause = isMalformed ? input.blame(explained.cause) : explained;
  const tally = `${counts.confirmed} confirmed, ${counts['not-sent']} not sent, ${counts.refused} refused, ${counts.unknown} unknown`;
  const isUntouched = Object.values(counts).every((count) => count === 0);
  const rest = isUntouched ? '; nothing was sent' : '; any further input was not sent';
  return new Failure(exitCodeOf(cause), messageOf(cause), input.isExhausted ? tally : tally + rest);
}

import { type Command, Option } from 'commander';
import { addJolokiaOptions, type JolokiaFlags } from '../common/jolokia.ts';
import { integer, milliseconds } from '../common/program.ts';
import { addSessionOptions, type SessionFlags } from '../common/session.ts';
import type { ViewFlags } from '../records/views.ts';

/** The flags of mq-recv. */
export interface ReceiveFlags extends SessionFlags, ViewFlags, JolokiaFlags {
  readonly count?: number;
  readonly timeout?: number;
  readonly selector?: string | undefined;
  readonly browse?: boolean;
  readonly durable?: string;
  readonly unsubscribe?: boolean;
  readonly prefetch?: number | undefined;
  readonly moveTo?: string;
  readonly toUrl?: string;
  readonly toUser?: string;
  readonly toPasswordFile?: string;
  readonly toCa?: string;
  readonly replay?: boolean;
  readonly origin?: string;
  readonly includeTopics?: boolean;
  readonly summary?: boolean;
  readonly allowPartial?: boolean;
  readonly purge?: boolean;
  readonly yes?: boolean;
}

const NOT_WITH_A_MOVE = ['browse', 'summary', 'json', 'headers', 'null', 'raw'];

export function addReceiveOptions(program: Command): Command {
  program
    .optionsGroup('Receiving:')
    .option('-n, --count <n>', 'stop after this many messages', integer(1))
    .option('-t, --timeout <time>', 'stop when the next message takes longer than this', milliseconds)
    .option('-s, --selector <selector>', 'only messages that match a JMS selector')
    .addOption(
      new Option('-b, --browse', 'print what is in a queue, and leave it there').conflicts(['durable', 'prefetch']),
    )
    .option('--allow-partial', 'exit 0 even if the broker may have held messages back')
    .option('--durable <name>', 'a durable subscription, which keeps messages between runs')
    .option('--unsubscribe', 'remove that subscription and its messages, and receive nothing')
    .option('--prefetch <n>', 'how many messages the broker sends ahead', integer(0))
    .optionsGroup('Output (default: one body a line):')
    .addOption(new Option('-j, --json', 'whole messages as JSON Lines, for mq-send --json').conflicts('headers'))
    .option('--headers', 'headers, properties and body, for people to read')
    .addOption(new Option('-0, --null', 'end each message with NUL, not with a newline').conflicts('raw'))
    .option('--raw', 'write nothing after a message')
    .optionsGroup('Moving, with no message lost:')
    .addOption(new Option('--move-to <destination>', 'move messages there').conflicts([...NOT_WITH_A_MOVE, 'replay']))
    .option('--to-url <uri>', 'the broker of --move-to, if it is another')
    .option('--to-user <name>', 'user to log in as there (default: MQ_TO_USER)')
    .option('--to-password-file <file>', 'its password (default: the value of MQ_TO_PASSWORD)')
    .option('--to-ca <file>', 'certificates to trust there, in PEM')
    .optionsGroup('Dead letters:')
    .addOption(
      new Option('--summary', 'count them by origin and cause, and leave them')
        .conflicts(['durable', 'prefetch', 'headers', 'null', 'raw'])
        .implies({ browse: true }),
    )
    .addOption(
      new Option('--replay', 'move those that are there now back to where each was sent').conflicts(NOT_WITH_A_MOVE),
    )
    .option('--origin <destination>', 'replay only those that were sent there')
    .option('--include-topics', 'replay to topics too, where every subscriber gets them again')
    .optionsGroup('Purging:')
    .addOption(
      new Option('--purge', 'remove the messages that are in the queues now').conflicts([
        ...NOT_WITH_A_MOVE,
        'moveTo',
        'replay',
        'durable',
      ]),
    )
    .option('-y, --yes', 'do not ask first');
  return addSessionOptions(addJolokiaOptions(program));
}

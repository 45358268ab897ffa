import { type Command, Option } from 'commander';
import { integer, milliseconds } from '../common/program.ts';
import { addSessionOptions, type SessionFlags } from '../common/session.ts';
import type { ViewFlags } from '../records/views.ts';

/** The flags of mq-recv. */
export interface ReceiveFlags extends SessionFlags, ViewFlags {
  readonly count?: number;
  readonly timeout?: number;
  readonly selector?: string;
  readonly browse?: boolean;
  readonly durable?: string;
  readonly unsubscribe?: boolean;
  readonly prefetch?: number;
  readonly moveTo?: string;
  readonly replay?: boolean;
}

const NOT_WITH_A_MOVE = ['browse', 'json', 'headers', 'null', 'raw'];

export function addReceiveOptions(program: Command): Command {
  program
    .optionsGroup('Receiving:')
    .option('-n, --count <n>', 'stop after this many messages', integer(1))
    .option('-t, --timeout <ms>', 'stop when the next message takes longer than this', milliseconds)
    .option('-s, --selector <selector>', 'only messages that match a JMS selector')
    .addOption(
      new Option('-b, --browse', 'print what is in a queue, and leave it there').conflicts(['durable', 'prefetch']),
    )
    .option('--durable <name>', 'a durable subscription, which keeps messages between runs')
    .option('--unsubscribe', 'remove that subscription and its messages, and receive nothing')
    .option('--prefetch <n>', 'how many messages the broker sends ahead', integer(0))
    .optionsGroup('Output (default: one body a line):')
    .addOption(new Option('-j, --json', 'whole messages as JSON Lines, for mq-send --json').conflicts('headers'))
    .option('--headers', 'headers, properties and body, for people to read')
    .addOption(new Option('-0, --null', 'end each message with NUL, not with a newline').conflicts('raw'))
    .option('--raw', 'write nothing after a message')
    .optionsGroup('Moving, in transactions, so that no message is lost or doubled:')
    .addOption(new Option('--move-to <destination>', 'move messages there').conflicts([...NOT_WITH_A_MOVE, 'replay']))
    .addOption(new Option('--replay', 'move dead letters back to where each was sent').conflicts(NOT_WITH_A_MOVE));
  return addSessionOptions(program);
}

import type { MessageOptions } from '@steadywire/client';
import { messageOf } from '@steadywire/errors';
import type { TypedPrimitive } from '@steadywire/openwire';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { misuse } from '../common/failure.ts';
import { collect, duration, integer, milliseconds } from '../common/program.ts';
import { addSessionOptions, type SessionFlags } from '../common/session.ts';
import { readTyped, TYPE_NAMES } from '../records/values.ts';

/** The flags of mq-send. */
export interface SendFlags extends SessionFlags, Omit<MessageOptions, 'persistent' | 'schedule' | 'properties'> {
  readonly file?: string[];
  readonly whole?: boolean;
  readonly null?: boolean;
  readonly skipEmpty?: boolean;
  readonly encoding?: string;
  readonly bytes?: boolean;
  readonly map?: boolean;
  readonly json?: boolean;
  readonly property?: string[];
  readonly nonPersistent?: boolean;
  readonly cron?: string;
  readonly period?: number;
  readonly repeat?: number;
  readonly count?: number;
  readonly rate?: number;
  readonly transaction?: boolean;
  readonly request?: boolean;
  readonly headers?: boolean;
  readonly timeout?: number;
}

export function addSendOptions(program: Command): Command {
  program
    .optionsGroup('Input:')
    .option('-f, --file <file>', 'send a file as one message, or with --json its lines; may be repeated', collect)
    .addOption(new Option('-w, --whole', 'send all of stdin as one message').conflicts('null'))
    .option('-0, --null', 'messages on stdin end with NUL, not with a newline')
    .option('--skip-empty', 'send nothing for an empty line')
    .addOption(new Option('--encoding <name>', 'such as utf-16le or windows-1252 (default: utf-8)').conflicts('bytes'))
    .addOption(new Option('-b, --bytes', 'send bytes messages, exactly as read').conflicts(['map', 'json']))
    .addOption(new Option('-m, --map', 'send map messages, each given as a JSON object').conflicts('json'))
    .option('-j, --json', 'read whole messages, as mq-recv --json prints them')
    .optionsGroup('Headers:')
    .option('-p, --property <name[:type]=value>', `may be repeated; types: ${TYPE_NAMES.join(', ')}`, collect)
    .option('--non-persistent', 'the broker need not store the messages')
    .option('--priority <0-9>', 'JMSPriority (default: 4)', integer(0, 9))
    .option('--ttl <time>', 'time to live; 0 is for ever', duration(0))
    .option('--correlation-id <id>', 'JMSCorrelationID')
    .option('--reply-to <destination>', 'JMSReplyTo')
    .option('--type <type>', 'JMSType')
    .option('--group-id <id>', 'JMSXGroupID')
    .option('--group-sequence <n>', 'JMSXGroupSeq; -1 closes the group', integer(-1))
    .option('--delay <time>', "deliver later; this and the next three need the broker's scheduler", duration(0))
    .option('--cron <expression>', 'deliver on a schedule')
    .option('--period <time>', 'time between repeated deliveries', duration(0))
    .option('--repeat <n>', 'how many deliveries follow the first', integer(-1))
    .optionsGroup('Sending:')
    .option('-n, --count <n>', 'send each message this many times', integer(1))
    .option('--rate <n>', 'at most this many messages a second', positive)
    .option('--group-commit', 'let messages share disk syncs: faster, and as durable as a JMS transaction')
    .addOption(new Option('--transaction', 'send everything or nothing').conflicts('request'))
    .addOption(new Option('-r, --request', 'wait for a reply to each message, and print it').conflicts('replyTo'))
    .addOption(new Option('--headers', 'print replies with their headers').implies({ request: true }))
    .addOption(
      new Option('-t, --timeout <time>', 'how long to wait for each confirmation, or reply (default for those: 30000)')
        .argParser(milliseconds)
        .conflicts('transaction'),
    );
  return addSessionOptions(program);
}

function positive(text: string): number {
  if (!(Number(text) >= 0.001)) throw new InvalidArgumentError('It must be a number from 0.001 up.');
  return Number(text);
}

/** The headers that the flags set. The others are left out, so that they override nothing. */
export function headersFrom(flags: SendFlags): MessageOptions {
  const { priority, ttl, delay, correlationId, replyTo, type, groupId, groupSequence, cron, period, repeat } = flags;
  const headers: MessageOptions = {
    ...{ priority, ttl, delay, correlationId, replyTo, type, groupId, groupSequence },
    persistent: flags.nonPersistent ? false : undefined,
    schedule: (cron ?? period ?? repeat) === undefined ? undefined : { cron, period, repeat },
    properties: flags.property && Object.fromEntries(flags.property.map(readProperty)),
  };
  return Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
}

function readProperty(written: string): [string, TypedPrimitive] {
  const [, name, type = 'string', value = ''] = /^([^=]+?)(?::(\w+))?=(.*)$/s.exec(written) ?? [];
  if (name === undefined) throw misuse('--property takes name=value, or name:type=value');
  try {
    return [name.trim(), readTyped(type.toLowerCase(), value)];
  } catch (error) {
    throw misuse(`--property ${name}: ${messageOf(error)}`);
  }
}

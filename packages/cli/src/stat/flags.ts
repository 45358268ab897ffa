import { type Command, Option } from 'commander';
import { type AccessFlags, addAccessOptions } from '../common/access.ts';
import { addJolokiaOptions, type JolokiaFlags } from '../common/jolokia.ts';
import { integer, milliseconds } from '../common/program.ts';
import { connectTimeoutOption } from '../common/session.ts';

/** The flags of mq-stat. */
export interface StatFlags extends AccessFlags, JolokiaFlags {
  readonly consumers?: boolean;
  readonly json?: boolean;
  readonly watch?: boolean;
  readonly interval: number;
  readonly maxDepth?: number;
  readonly timeout: number;
  readonly connectTimeout?: number;
}

export function addStatOptions(program: Command): Command {
  program
    .option('-c, --consumers', 'also list consumers and durable subscriptions')
    .option('-j, --json', 'one JSON object a line, as mq.stats gives')
    .addOption(new Option('-w, --watch', 'keep the table up to date, with rates').conflicts(['maxDepth', 'consumers']))
    .option('-i, --interval <time>', 'time between readings of --watch', milliseconds, 2000)
    .option('--max-depth <n>', 'exit 5 if a destination holds more messages than this', integer(0))
    .option('-t, --timeout <time>', 'how long one reading may take', milliseconds, 30_000);
  return addJolokiaOptions(addAccessOptions(program).addOption(connectTimeoutOption()));
}

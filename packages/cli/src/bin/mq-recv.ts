#!/usr/bin/env node
import { createProgram, run } from '../common/program.ts';
import { addReceiveOptions } from '../recv/flags.ts';
import { receive } from '../recv/receive.ts';

const EPILOGUE = `
Examples:
  mq-recv orders                                  until Ctrl-C
  mq-recv orders --count 1 --timeout 5s           one message, if it comes
  mq-recv orders --browse --headers               look, and take nothing
  mq-recv 'topic://prices.>' -s "region = 'eu'"   a wildcard and a selector
  mq-recv orders --json -t 1s > dump.jsonl        empty a queue into a file
  mq-recv old --move-to new -t 1s                 move a queue
  mq-recv q --move-to q --to-url "$NEW" -t 5s     move it to another broker
  mq-recv ActiveMQ.DLQ --summary                  dead letters by origin and cause
  mq-recv ActiveMQ.DLQ --replay --origin orders   retry some of them
  mq-recv orders --purge                          empty a queue

A message is acknowledged only after it has been written.

Exit status:
  0 done   1 failed, or left a message   2 bad usage   3 no broker, or no login
  4 timed out short of --count   130 interrupted   141 the output was closed`;

const program = createProgram(
  'mq-recv',
  'Print, browse or move the messages of ActiveMQ queues and topics.',
  EPILOGUE,
).argument('<destination...>', 'queues, or topic://name');

void run(addReceiveOptions(program).action(receive));

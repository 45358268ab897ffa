#!/usr/bin/env node
import { createProgram, run } from '../common/program.ts';
import { addSendOptions } from '../send/flags.ts';
import { send } from '../send/send.ts';

const EPILOGUE = `
Examples:
  mq-send orders '{"sku":7}'                      one message
  seq 1000 | mq-send topic://ticks                one message a line
  mq-send scans --bytes -f a.pdf -f b.pdf         one message a file
  mq-send orders hi -p region=eu -p tries:int=3   properties
  mq-send load ping --count 10000 --rate 500      a steady load
  mq-send pricing '{"sku":7}' --request           print the reply
  mq-send --json orders < dump.jsonl              restore mq-recv --json

Exit status:
  0 all confirmed   1 refused, or failed   2 bad usage or input
  3 no broker, or no login   4 timed out   130 interrupted
Unless it is 0, stderr gives the counts confirmed, not sent and unknown.`;

const program = createProgram('mq-send', 'Send messages to an ActiveMQ queue or topic.', EPILOGUE)
  .argument('<destination>', 'a queue, or topic://name')
  .argument('[body]', 'the message; without it, each line of stdin is one');

void run(addSendOptions(program).action(send));

#!/usr/bin/env node
import { serve } from '../broker/serve.ts';
import { collect, createProgram, DEFAULT_ADDRESS, duration, MAX_MILLISECONDS, run } from '../common/program.ts';

const EPILOGUE = `
Examples:
  mq-broker                                          in memory, on 127.0.0.1:61616
  mq-broker --listen tcp://127.0.0.1:0               on any free port
  mq-broker --data data                              messages outlive the broker
  mq-broker --data data -l tcp://127.0.0.1:61617     a standby for that one
  mq-broker --config activemq.xml

It prints "listening on URI" when it is ready. Flags replace the file's settings.

Exit status:
  0 stopped by a signal   1 the store failed   2 bad usage, configuration or address`;

const program = createProgram('mq-broker', 'Run the bundled broker, for development and tests.', EPILOGUE)
  .option('-l, --listen <uri>', `address to listen on; may be repeated (default: ${DEFAULT_ADDRESS})`, collect)
  .option('-d, --data <directory>', 'keep persistent messages there; brokers that share it serve one at a time')
  .option('-c, --config <file>', "a JSON file, or ActiveMQ's activemq.xml")
  .option('--allow-bridges', "let an activemq.xml's network connectors reach other hosts")
  .option('--without-security', "leave out an activemq.xml's logins, rights, plugins and TLS, and listen on loopback")
  .option('--name <name>', "the broker's name")
  .option(
    '--stats-interval <time>',
    'how often to print changed figures; 0 is never',
    duration(0, MAX_MILLISECONDS),
    10_000,
  );

void run(program.action(serve));

#!/usr/bin/env node
import { addAccessOptions } from '../common/access.ts';
import { createProgram, milliseconds, run } from '../common/program.ts';
import { doctor } from '../doctor/doctor.ts';

const EPILOGUE = `
Examples:
  mq-doctor                                       the string in MQ_URL
  mq-doctor 'failover:(ssl://a:61617,ssl://b:61617)' --ca ca.pem
  mq-doctor --offline --all 'fanout:(static:(tcp://a:61616,tcp://b:61616))'
  mq-doctor --json | jq .probes

Exit status:
  0 a client would connect   2 bad usage, or a bad string   3 it would not`;

const program = createProgram('mq-doctor', 'Explain a connection string, and probe each of its addresses.', EPILOGUE)
  .argument('[uri]', 'the connection string, as for --url')
  .option('--offline', 'explain the string, and touch no network')
  .option('-a, --all', 'show every default, and not only the notable ones')
  .option('-j, --json', 'print the report as JSON')
  .option('-t, --timeout <time>', 'how long each address has to answer', milliseconds, 5000);

void run(addAccessOptions(program).action(doctor));

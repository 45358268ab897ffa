#!/usr/bin/env node
import { createProgram, run } from '../common/program.ts';
import { addStatOptions } from '../stat/flags.ts';
import { stat } from '../stat/stat.ts';

const EPILOGUE = `
Examples:
  mq-stat                                    every queue and topic, deepest first
  mq-stat 'orders.>' --consumers             who is connected to each
  mq-stat --watch                            rates and trends, live
  mq-stat 'orders.>' --max-depth 1000        a check for a monitor
  mq-stat --jolokia http://localhost:8161/api/jolokia

Exit status:
  0 done   1 failed, or a figure is missing   2 bad usage   3 no broker, or no login
  4 timed out   5 deeper than --max-depth`;

const program = createProgram(
  'mq-stat',
  'Show what is in each queue and topic, and who consumes it.',
  EPILOGUE,
).argument('[pattern]', 'such as orders.> or topic://> (default: every queue and topic)');

void run(addStatOptions(program).action(stat));

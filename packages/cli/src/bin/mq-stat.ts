#!/usr/bin/env node
import { createProgram, run } from '../common/program.ts';

void run(createProgram('mq-stat', 'List the queues and topics of an ActiveMQ broker.', ''));

import type { JolokiaOptions } from '@steadywire/client';
import type { Command } from 'commander';
import { readFlagFile } from './access.ts';

export interface JolokiaFlags {
  readonly jolokia?: string | undefined;
  readonly jolokiaCa?: string;
}

export function addJolokiaOptions(program: Command): Command {
  return program
    .optionsGroup('Figures from Jolokia, as MQ_JOLOKIA_USER with MQ_JOLOKIA_PASSWORD:')
    .option('--jolokia <url>', 'such as http://localhost:8161/api/jolokia (default: MQ_JOLOKIA_URL)')
    .option('--jolokia-ca <file>', 'certificates to trust there, in PEM');
}

export function readJolokia({ jolokia, jolokiaCa }: JolokiaFlags): JolokiaOptions | undefined {
  const { MQ_JOLOKIA_URL, MQ_JOLOKIA_USER, MQ_JOLOKIA_PASSWORD } = process.env;
  const url = jolokia ?? MQ_JOLOKIA_URL;
  if (!url) return undefined;
  const ca = readFlagFile('--jolokia-ca', jolokiaCa);
  return { url, username: MQ_JOLOKIA_USER || undefined, password: MQ_JOLOKIA_PASSWORD || undefined, ca };
}

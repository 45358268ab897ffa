import { createReadStream, existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '@steadywire/errors';
import { invalidConfig } from './errors.ts';

const MAX_BYTES = 1024 ** 2;

/** How deep elements, objects and placeholders may nest. */
export const MAX_DEPTH = 32;

/** The text of a configuration file, which must be UTF-8. */
export async function readText(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: MAX_BYTES })).catch((cause: unknown) => {
    throw invalidConfig(path, `cannot read it (${messageOf(cause)})`, cause);
  });
  if (bytes.length > MAX_BYTES) throw invalidConfig(path, 'it is larger than 1 MiB');
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw invalidConfig(path, 'it is not UTF-8 text; save it as UTF-8', cause);
  }
}

/** The path of a Spring resource. As in ActiveMQ, the class path is the configuration's folder. */
export function resourcePath(resource: string, folder: string): string {
  const [, scheme, path = ''] = /^(?:(file|classpath):)?(.*)$/s.exec(resource.trim()) ?? [];
  if (scheme === 'classpath') return resolve(folder, path.replace(/^\//, ''));
  if (scheme === 'file') return resolve(path.replace(/^\/+(?=[a-z]:)/i, '').replaceAll('%20', ' '));
  return existsSync(path) ? resolve(path) : resolve(folder, path);
}

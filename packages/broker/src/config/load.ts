import { dirname } from 'node:path';
import { printable } from '@steadywire/errors';
import { invalidConfig } from './errors.ts';
import { readText, resourcePath } from './files.ts';
import type { XmlOptions } from './options.ts';
import { Placeholders, type Variables } from './placeholders.ts';
import { type BrokerConfig, parseConfig } from './schema.ts';

/** Where a file's placeholders get their values, besides the properties files that it names. */
export interface LoadOptions extends XmlOptions {
  /** Default: `process.env`. */
  readonly env?: Variables;
  /** Values that win over every other source. */
  readonly properties?: Variables;
}

/** A configuration that has been read from a file. */
export interface LoadedConfig {
  readonly config: BrokerConfig;
  /** One line that lists what in the file does not apply to this broker. Show it to the user. */
  readonly notice: string | undefined;
}

/** Reads a JSON file or ActiveMQ's activemq.xml, named by a path or as `xbean:file:PATH`. Throws INVALID_CONFIG. */
export async function loadConfig(file: string, options: LoadOptions = {}): Promise<LoadedConfig> {
  const path = resourcePath(file.replace(/^xbean:/, ''), '.');
  const text = await readText(path);
  if (text.trim() === '') throw invalidConfig(path, 'it is empty');
  if (options.withoutSecurity && options.allowBridges) {
    throw invalidConfig(path, 'a broker without security may not bridge to other hosts');
  }
  const placeholders = new Placeholders(dirname(path), options.env ?? process.env, options.properties ?? {});
  if (!text.trimStart().startsWith('<')) {
    if (options.withoutSecurity) throw invalidConfig(path, '--without-security is for an activemq.xml');
    const { readJson } = await import('./json.ts');
    return { config: parseConfig(readJson(text, path, placeholders), path), notice: undefined };
  }
  const { readXml } = await import('./xml/broker.ts');
  const { settings, unused } = await readXml(text, path, placeholders, options);
  const notice = printable(`In ${path}, these do not apply to this broker: ${unused.join('; ')}`);
  return { config: parseConfig(settings, path), notice: unused.length > 0 ? notice : undefined };
}

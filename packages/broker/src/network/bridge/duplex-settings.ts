// The broker that accepts a duplex link builds the reverse bridge from the connecting broker's settings, which come as
// the text of a Java properties file.
import { parse, stringify } from 'dot-properties';
import { invalidConfig } from '../../config/errors.ts';
import { networkConnectorSchema } from '../../config/network-schema.ts';
import { ADVISORY_PREFETCH, type BridgeSettings } from './scope.ts';

/** ActiveMQ reads the text as Latin-1, after encoding it in whatever its platform prefers. */
function toAscii(text: string): string {
  return text.replace(/[\x80-\xff]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
}

export function formatSettings({ networkTTL: _, ...settings }: BridgeSettings): string {
  const pairs = Object.entries({ ...settings, advisoryPrefetchSize: ADVISORY_PREFETCH }).flatMap(([name, value]) => {
    if (Array.isArray(value)) return value.length > 0 ? [[name, `[${value.join(', ')}]`]] : [];
    return value === undefined ? [] : [[name, String(value)]];
  });
  return toAscii(stringify(pairs, { keySep: '=', lineWidth: null }));
}

/** `[queue://a, topic://b?option=1]` */
function parseList(text: string): string[] {
  const items = text.replace(/^\[|\]$/g, '').split(',');
  return items.map((item) => item.replace(/\?.*/s, '').trim()).filter((item) => item !== '');
}

/** ActiveMQ sends every setting that it has. Those that bridges here do not have are ignored. */
export function parseSettings(text: string): BridgeSettings {
  const known = Object.entries(parse(text))
    .filter(([name]) => Object.hasOwn(networkConnectorSchema.def.in.shape, name))
    .map(([name, value]) => [name, name.endsWith('edDestinations') ? parseList(String(value)) : value]);
  const { data, error } = networkConnectorSchema.safeParse({ ...Object.fromEntries(known), uri: 'duplex' });
  if (data) return data;
  throw invalidConfig("the duplex bridge's settings", `cannot use ${error.issues.map(({ path }) => path[0]).join()}`);
}

import { aliasesOf, PREFIX_ALIASES } from '../packages/uri/src/options/aliases.ts';
import type { Level } from '../packages/uri/src/options/declare.ts';
import {
  bytes,
  flag,
  label,
  MIB,
  type Option,
  type OptionTable,
  prefetch,
  timeLimit,
} from '../packages/uri/src/options/declare.ts';
import { LEVELS } from '../packages/uri/src/options/levels.ts';
import { NO_EFFECT, type NoEffect } from '../packages/uri/src/options/no-effect.ts';

/** Where the page is kept. */
export const OPTIONS_PAGE = new URL('../docs/options.md', import.meta.url);

const SECTIONS: Record<Level, { title: string; intro: string; sharesWith?: Level }> = {
  socket: {
    title: 'Broker address',
    intro:
      'On `tcp://`, `ssl://` and their `nio` and `auto` forms. `verifyHostName` and the two `socket.enabled` lists need TLS.',
  },
  failover: { title: 'Failover', intro: 'On `failover:`, `static:`, `masterslave:` and `discovery:`.' },
  fanout: { title: 'Fanout', intro: 'On `fanout:`.', sharesWith: 'failover' },
  multicast: { title: 'Multicast', intro: 'On `multicast://`.' },
  dns: { title: 'DNS', intro: 'On `dns://` and `dns+srv://`.' },
  vm: {
    title: 'Embedded broker',
    intro: 'On `vm://`. The `broker.*` options apply when the string starts the broker.',
  },
  peer: { title: 'Peer', intro: 'On `peer://`.', sharesWith: 'vm' },
  client: {
    title: 'Client',
    intro:
      'At any level of a string, for the whole connection. An unset prefetch [adapts](api.md#prefetch). One above 32767 is lowered.',
  },
  listener: { title: 'Listener', intro: "On the address at which Steadywire's own broker listens." },
};

/** Options that another page describes, beside their names in code. Each family gets one row here. */
const DESCRIBED_ELSEWHERE = [
  { names: /^jms\.(trust|key)Store/, meaning: 'The [TLS stores](connection-strings.md#tls).' },
  { names: /^jms\.redeliveryPolicy\./, meaning: 'The [`redelivery` options](api.md#redelivery).' },
];

const code = (text: unknown): string => `\`${text}\``;

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows].map((cells: string[]) => `| ${cells.join(' | ')} |`).join('\n');
}

/** The page's opening explains these short forms once. An error message spells each one out. */
function describeValue({ type }: Option): string {
  if (type === flag) return 'boolean';
  if (type === label) return 'text';
  if (type === bytes) return 'bytes';
  if (type === timeLimit) return 'timeout';
  if (type === prefetch) return '0–32767';
  return type.expects
    .replace(/^milliseconds from (-?\d+) to \d+$/, 'ms ≥$1')
    .replace(/^a whole number from (\d+) to (\d+)$/, '$1–$2')
    .replace(/^a whole number from /, 'integer ≥')
    .replace(/^a number from /, 'number ≥')
    .replace(/, separated by commas$/, ', comma-separated');
}

function describeDefault({ type, default: value }: Option): string {
  if (value === undefined) return '';
  return type === bytes ? `${code(value)} (${Number(value) / MIB} MiB)` : code(value);
}

/** An option's name, with its other spellings. The page's opening covers the optional prefix `broker.`. */
function spellings(name: string): string {
  const aliases = name.startsWith('broker.') ? [] : aliasesOf(name);
  return aliases.length > 0 ? `${code(name)} (${aliases.map(code).join(', ')})` : code(name);
}

function section(level: Level): string {
  const { title, intro, sharesWith } = SECTIONS[level];
  const earlier: OptionTable = sharesWith ? LEVELS[sharesWith].table : {};
  const options = Object.entries(LEVELS[level].table);
  const shared = options.filter(([name, option]) => earlier[name] === option).map(([name]) => code(name));
  const own = options.filter(([name, option]) => earlier[name] !== option);
  const rows = own
    .filter(([name]) => !DESCRIBED_ELSEWHERE.some(({ names }) => names.test(name)))
    .map(([name, option]) => [spellings(name), describeValue(option), describeDefault(option), option.meaning]);
  for (const { names, meaning } of DESCRIBED_ELSEWHERE) {
    const family = own.map(([name]) => name).filter((name: string) => names.test(name));
    if (family.length > 0) rows.push([family.map(spellings).join(', '), '', '', meaning]);
  }
  const also = sharesWith ? ` ${shared.join(', ')} are as under ${SECTIONS[sharesWith].title}.` : '';
  return `## ${title}\n\n${intro}${also}\n\n${table(['Option', 'Value', 'Default', 'Meaning'], rows)}`;
}

function noEffectSection(): string {
  const rows = NO_EFFECT.map(({ levels, options, reason }: NoEffect) => [
    levels.map((level: Level) => SECTIONS[level].title).join(', '),
    Object.keys(options).map(spellings).join(', '),
    reason,
  ]);
  return `## Options without effect

These are accepted so that another client's string works unchanged. \`mq-doctor\` lists those in yours.

${table(['Level', 'Options', 'Why'], rows)}`;
}

/** The prefixes that stand for `canonical`. */
function prefixesFor(canonical: string): string {
  const prefixes = Object.keys(PREFIX_ALIASES).filter((prefix: string) => PREFIX_ALIASES[prefix] === canonical);
  return prefixes.map(code).join(', ');
}

/** The option reference, as Markdown. */
export function optionsPage(): string {
  const head = `<!-- Generated from packages/uri/src/options by \`npm run docs\`. -->

# Connection string options

[Connection strings](connection-strings.md) explains the syntax. Names ignore case. Other spellings are in parentheses, and yield to the first.
The prefixes ${prefixesFor('jms.')} stand for \`jms.\`, and ${prefixesFor('')} and \`broker.\` are optional.

A *timeout* is in milliseconds, with 0 for none. No time may exceed 2147483647 ms.
Sizes start at 1 byte. Only passwords and the user name may be empty.`;
  const levels = Object.keys(SECTIONS) as Level[];
  return `${[head, ...levels.map(section), noEffectSection()].join('\n\n')}\n`;
}

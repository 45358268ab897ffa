import { aliasesOf, PREFIX_ALIASES } from '../packages/uri/src/options/aliases.ts';
import type { Level } from '../packages/uri/src/options/declare.ts';
import { bytes, MIB, type Option } from '../packages/uri/src/options/declare.ts';
import { LEVELS } from '../packages/uri/src/options/levels.ts';
import { NO_EFFECT, type NoEffect } from '../packages/uri/src/options/no-effect.ts';

/** Where the page is kept. */
export const OPTIONS_PAGE = new URL('../docs/options.md', import.meta.url);

const SECTIONS: Record<Level, { title: string; intro: string }> = {
  socket: {
    title: 'Broker address',
    intro:
      'On `tcp://`, `ssl://` and their `nio` and `auto` forms. To set one for every member of a composite, write it ' +
      'there with the prefix `nested.` or `discovered.`. `verifyHostName` and the two `socket.enabled` lists need TLS.',
  },
  failover: { title: 'Failover', intro: 'On `failover:`, `static:`, `masterslave:` and `discovery:`.' },
  fanout: { title: 'Fanout', intro: 'On `fanout:`.' },
  multicast: { title: 'Multicast', intro: 'On `multicast://`.' },
  dns: { title: 'DNS', intro: 'On `dns://` and `dns+srv://`.' },
  vm: {
    title: 'Embedded broker',
    intro: 'On `vm://`. The `broker.*` options apply when the string starts the broker.',
  },
  peer: { title: 'Peer', intro: 'On `peer://`.' },
  client: { title: 'Client', intro: 'At any level of a string. Each holds for the whole connection.' },
  listener: { title: 'Listener', intro: "On the address at which Steadywire's own broker listens." },
};

const code = (text: unknown): string => `\`${text}\``;

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows].map((cells: string[]) => `| ${cells.join(' | ')} |`).join('\n');
}

function describeDefault({ type, default: value }: Option): string {
  if (value === undefined) return 'unset';
  return type === bytes ? `${code(value)} (${Number(value) / MIB} MiB)` : code(value);
}

function section(level: Level): string {
  const rows = Object.entries(LEVELS[level].table).map(([name, option]: [string, Option]) => [
    code(name),
    option.type.expects,
    describeDefault(option),
    option.meaning,
  ]);
  const { title, intro } = SECTIONS[level];
  return `## ${title}\n\n${intro}\n\n${table(['Option', 'Value', 'Default', 'Meaning'], rows)}`;
}

function noEffectSection(): string {
  const rows = NO_EFFECT.map(({ levels, options, reason }: NoEffect) => [
    levels.map((level: Level) => SECTIONS[level].title).join(', '),
    Object.keys(options).map(code).join(', '),
    reason,
  ]);
  return `## Options without effect

These are accepted, so that a string from another client works as it is. \`mq-doctor\` lists those that a string holds.

${table(['Level', 'Options', 'Why'], rows)}`;
}

function aliasSection(): string {
  const tables = [...Object.values(LEVELS).map((level) => level.table), ...NO_EFFECT.map((group) => group.options)];
  const rows = [...new Set(tables.flatMap(Object.keys))]
    .filter((name: string) => aliasesOf(name).length > 0 && !name.startsWith('broker.'))
    .map((name: string) => [code(name), aliasesOf(name).map(code).join(', ')]);
  const prefixes = Object.entries(PREFIX_ALIASES).map(([from, to]) => [
    to ? code(`${to}*`) : 'any name',
    code(`${from}*`),
  ]);
  return `## Other spellings

Letter case does not matter in a name, and the prefix \`broker.\` may be left out. Where a string has both an option
and another spelling of it, the name in the first column wins.

${table(['Option', 'Also written'], [...prefixes, ...rows])}`;
}

/** The option reference, as Markdown. */
export function optionsPage(): string {
  const head = `<!-- Generated from packages/uri/src/options by \`npm run docs\`. -->

# Connection string options

An option works, is listed under [Options without effect](#options-without-effect), or is refused by name.
[Connection strings](connection-strings.md) explains the syntax.`;
  const levels = Object.keys(SECTIONS) as Level[];
  return `${[head, ...levels.map(section), noEffectSection(), aliasSection()].join('\n\n')}\n`;
}

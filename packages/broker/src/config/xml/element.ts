import { parseXml, XmlDocumentType, XmlElement, XmlError, XmlText } from '@rgrove/parse-xml';
import * as z from 'zod/mini';
import { invalidConfig } from '../errors.ts';
import { MAX_DEPTH } from '../files.ts';
import type { Placeholders } from '../placeholders.ts';

/** Part of a configuration, on its way to `parseConfig`. */
export type Settings = Record<string, unknown>;

/** Attributes that belong to XML or to Spring, and set nothing in a broker. */
const MARKUP = /^(xmlns(:.*)?|xsi:.*|id)$/;
const ABOUT_SECURITY = /auth|secur|jaas|ldap|shiro|ssl|tls|password|credential|certificate|plugin|exclud/i;

/** Ends each refusal of a file's security settings. */
export const WAY_OUT = '--without-security starts it on loopback, with no logins, rights or TLS';

interface Source {
  readonly path: string;
  readonly placeholders: Placeholders;
  /** Whether a part that concerns security, and is not read, stops the start. */
  readonly guardsSecurity: boolean;
  /** Must be asked in the order of the document. */
  lineAt(offset: number): number;
}

/** An element that remembers which of its parts have been read, so that none can be passed over in silence. */
export class Element {
  /** Without its namespace prefix. */
  readonly name: string;
  readonly #source: Source;
  readonly #line: number;
  readonly #unread: Map<string, string>;
  readonly #children: Element[];
  readonly #remarks: string[] = [];
  #text: string;
  #used = false;
  #guarded = false;

  constructor(xml: XmlElement, source: Source, depth: number = 1) {
    this.name = xml.name.slice(xml.name.indexOf(':') + 1);
    this.#source = source;
    this.#line = source.lineAt(xml.start);
    if (depth > MAX_DEPTH) this.fail(`it nests more than ${MAX_DEPTH} deep`);
    this.#unread = new Map(Object.entries(xml.attributes).filter(([name]: [string, string]) => !MARKUP.test(name)));
    this.#children = xml.children.flatMap((node) => {
      return node instanceof XmlElement ? new Element(node, source, depth + 1) : [];
    });
    this.#text = xml.children.reduce((text, node) => (node instanceof XmlText ? text + node.text : text), '').trim();
  }

  get #place(): string {
    return `${this.#source.path}, line ${this.#line}`;
  }

  fail(reason: string): never {
    throw invalidConfig(this.#place, `<${this.name}>: ${reason}`);
  }

  /** Marks this element as a matter of security: any part of it that is left unread stops the start. */
  guard(): this {
    this.#guarded = true;
    return this;
  }

  /** Adds to the notice. */
  remark(what: string): void {
    this.#remarks.push(`${what} (line ${this.#line})`);
  }

  /** Lists the whole element in the notice, whatever is in it. */
  dismiss(what: string = this.#label): void {
    this.#unread.clear();
    this.#children.length = 0;
    this.#text = '';
    this.remark(what);
  }

  /** An attribute as it is written, which stays unread. */
  peek(name: string): string | undefined {
    return this.#unread.get(name);
  }

  attribute(name: string): string | undefined {
    const value = this.#unread.get(name);
    this.#unread.delete(name);
    return value === undefined ? undefined : this.#expand(value, name);
  }

  /** An attribute, checked by the schema of the setting that it stands for. */
  value<T>(name: string, schema: z.ZodMiniType<T>): T {
    const text = this.attribute(name);
    const { data, error } = schema.safeParse(text);
    if (!error) return data;
    this.fail(text === undefined ? `${name} is missing` : `${name}="${text}": ${error.issues[0]?.message}`);
  }

  /** The attributes that have the names of a schema's fields. */
  values(shape: Record<string, z.ZodMiniType>, names: readonly string[] = Object.keys(shape)): Settings {
    const isDue = (name: string): boolean =>
      this.#unread.has(name) || !z.safeParse(shape[name] as z.ZodMiniType, undefined).success;
    return Object.fromEntries(
      names.filter(isDue).map((name) => [name, this.value(name, shape[name] as z.ZodMiniType)]),
    );
  }

  /** Reads an attribute if it only states what this broker does anyway. */
  allow(name: string, value: string | undefined): void {
    const written = this.#unread.get(name);
    if (written !== undefined && this.attribute(name) !== value) this.#unread.set(name, written);
  }

  text(): string {
    const text = this.#expand(this.#text, 'the text');
    this.#text = '';
    return text;
  }

  /** The children that pass a test. */
  select(test: (child: Element) => boolean): Element[] {
    const found = this.#children.filter(test);
    for (const child of found) child.#used = true;
    return found;
  }

  /** The elements at the end of a path such as `users/authenticationUser`. Only its last step may repeat. */
  all(path: string): Element[] {
    const slash = path.indexOf('/');
    if (slash !== -1) return this.one(path.slice(0, slash))?.all(path.slice(slash + 1)) ?? [];
    return this.select(({ name }: Element) => name === path);
  }

  one(path: string): Element | undefined {
    const [first, second] = this.all(path);
    return second ? second.fail('it may appear only once here') : first;
  }

  /** What has not been read. Throws if any of that concerns security. */
  unused(guarded: boolean = false): string[] {
    const strict = guarded || this.#guarded;
    const own = [...this.#unread.keys(), ...(this.#text ? ['the text'] : [])].map((part: string) => {
      if (strict || ABOUT_SECURITY.test(part)) this.#refuse(part);
      return `${part} of <${this.name}> (line ${this.#line})`;
    });
    const below = this.#children.flatMap((child: Element) => {
      if (child.#used) return child.unused(strict);
      if (strict || child.#mentionsSecurity()) child.#refuse('it');
      return `${child.#label} (line ${child.#line})`;
    });
    return [...this.#remarks, ...own, ...below];
  }

  get #label(): string {
    const detail = this.peek('resource') ?? this.peek('class') ?? this.peek('name');
    return detail ? `<${this.name}> ${detail}` : `<${this.name}>`;
  }

  #mentionsSecurity(): boolean {
    const names = this.name === 'property' ? `${this.peek('name')}`.replace(/password/i, '') : this.name;
    return ABOUT_SECURITY.test(names) || this.#children.some((child: Element) => child.#mentionsSecurity());
  }

  #expand(written: string, part: string): string {
    const text = this.#source.placeholders.expand(written, this.#place);
    if (/#\{.*\}/s.test(text)) this.fail(`${part} holds a Spring expression, #{…}, which is not supported; use \${…}`);
    return text;
  }

  #refuse(part: string): void {
    if (!this.#source.guardsSecurity) return;
    this.fail(`${part} is not supported here, and to go on without it could leave the broker less secure. ${WAY_OUT}`);
  }
}

/** Parses a document. The parser knows only XML's five entities, and never opens a file or an address. */
export function parseDocument(text: string, source: Omit<Source, 'lineAt'>): Element {
  const { path } = source;
  let line = 1;
  let counted = 0;
  const lineAt = (offset: number): number => {
    for (; counted < offset; counted++) if (text[counted] === '\n') line++;
    return line;
  };
  try {
    const { root, children } = parseXml(text, { includeOffsets: true, preserveDocumentType: true });
    if (children.some((node) => node instanceof XmlDocumentType && node.internalSubset)) {
      throw invalidConfig(path, 'declarations in a DOCTYPE are not supported');
    }
    return new Element(root as XmlElement, { ...source, lineAt });
  } catch (error) {
    if (error instanceof RangeError) throw invalidConfig(path, `it nests more than ${MAX_DEPTH} deep`);
    if (!(error instanceof XmlError)) throw error;
    // The rest of the message quotes the file, and could hold a password.
    const reason = error.message.replace(/(: | \(line ).*/s, '');
    throw invalidConfig(`${path}, line ${error.line}`, `not valid XML at column ${error.column}: ${reason}`);
  }
}

import { dirname, resolve } from 'node:path';
import { type ParseErrorCode, printParseErrorCode, visit } from 'jsonc-parser';
import { invalidConfig } from './errors.ts';
import { MAX_DEPTH } from './files.ts';
import type { Placeholders } from './placeholders.ts';

type Container = Record<string, unknown> | unknown[];

const PATH_KEY = /^(dataDir|(key|cert|pfx|ca)File)$/;

/** The options in a JSON file. Comments and trailing commas are allowed; a repeated key is not. */
export function readJson(text: string, path: string, placeholders: Placeholders): unknown {
  const document: unknown[] = [];
  const open: Container[] = [document];
  let key = '';
  const placeOf = (line: number): string => `${path}, line ${line + 1}`;
  const put = (value: unknown): void => {
    const parent = open.at(-1) as Container;
    if (Array.isArray(parent)) parent.push(value);
    else parent[key] = value;
  };
  const begin = (container: Container, line: number): void => {
    put(container);
    if (open.push(container) > MAX_DEPTH) throw invalidConfig(placeOf(line), `it nests more than ${MAX_DEPTH} deep`);
  };
  const end = (): void => void open.pop();

  visit(
    text,
    {
      onObjectBegin: (_offset: number, _length: number, line: number) => begin({}, line),
      onArrayBegin: (_offset: number, _length: number, line: number) => begin([], line),
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty(name: string, _offset: number, _length: number, line: number): void {
        if (name === '__proto__') throw invalidConfig(placeOf(line), 'unknown key "__proto__"');
        if (Object.hasOwn(open.at(-1) as Container, name)) throw invalidConfig(placeOf(line), `"${name}" is repeated`);
        key = name;
      },
      onLiteralValue(literal: unknown, _offset: number, _length: number, line: number): void {
        const value = typeof literal === 'string' ? placeholders.expand(literal, placeOf(line)) : literal;
        put(typeof value === 'string' && value !== '' && PATH_KEY.test(key) ? resolve(dirname(path), value) : value);
      },
      onError(code: ParseErrorCode, _offset: number, _length: number, line: number, column: number): void {
        const fault = printParseErrorCode(code).replace(/\B(?=[A-Z])/g, ' ');
        throw invalidConfig(placeOf(line), `not valid JSON at column ${column + 1}: ${fault.toLowerCase()}`);
      },
    },
    { allowTrailingComma: true },
  );
  return document[0];
}

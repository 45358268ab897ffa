import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { beforeAll, describe, expect, it } from 'vitest';
import { ROOT } from '../support/index.ts';

const ENTRY = join(ROOT, 'src/index.ts');
const TRANSPORTS_ENTRY = join(ROOT, 'src/transports.ts');
const TYPE_TESTS = join(ROOT, 'test/client/public-types.ts');
const page = (name) => readFileSync(join(ROOT, 'docs', name), 'utf8');

describe('the public API', () => {
  let [program, checker, exported, forPlugins] = [];

  beforeAll(() => {
    const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), ts.sys.readFile);
    const { options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
    program = ts.createProgram([ENTRY, TRANSPORTS_ENTRY, TYPE_TESTS], options);
    checker = program.getTypeChecker();
    const resolve = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
    [exported, forPlugins] = [ENTRY, TRANSPORTS_ENTRY].map((entry) => {
      const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)));
      return new Map(symbols.map((symbol) => [symbol.name, resolve(symbol)]));
    });
  });

  /** The named, public members that this project declares. */
  function membersOf(symbol) {
    const isValue = symbol.flags & ts.SymbolFlags.Variable;
    const type = isValue ? checker.getTypeOfSymbol(symbol) : checker.getDeclaredTypeOfSymbol(symbol);
    return type
      .getProperties()
      .filter(({ name }) => /^[a-z]/i.test(name) && name !== 'name')
      .filter(({ declarations }) =>
        declarations?.every((node) => !node.getSourceFile().fileName.includes('node_modules')),
      );
  }

  it('has the types that the type tests expect', () => {
    const problems = ts.getPreEmitDiagnostics(program, program.getSourceFile(TYPE_TESTS));
    expect(ts.formatDiagnostics(problems, ts.createCompilerHost({}))).toBe('');
  });

  it('has a doc comment on every name', () => {
    // The fields of frames are OpenWire's, and a layer only passes the queue on.
    const opaque = ['Command', 'WireMessage', 'LocalTransactionId', 'SendQueue'];
    const named = [...exported, ...forPlugins].flatMap(([name, symbol]) => [
      [name, symbol],
      ...(opaque.includes(name) ? [] : membersOf(symbol)).map((member) => [`${name}.${member.name}`, member]),
    ]);
    expect(named.length).toBeGreaterThan(200);
    const bare = named.filter(([, symbol]) => symbol.getDocumentationComment(checker).length === 0);
    expect(bare.map(([name]) => name)).toEqual([]);
  });

  it('has every call and option in docs/api.md', () => {
    const owners = [...exported.keys()].filter((name) =>
      /^(Client|Message|Consumer|java|(?!Tls)\w+Options)$/.test(name),
    );
    const names = new Set(owners.flatMap((owner) => membersOf(exported.get(owner))).map(({ name }) => name));
    const text = page('api.md');
    expect([...names].filter((name) => !new RegExp(`[\`.]${name}\\b`).test(text))).toEqual([]);
  });

  it('has exactly the error codes of docs/errors.md', () => {
    const codes = checker.getDeclaredTypeOfSymbol(exported.get('ErrorCode')).types.map(({ value }) => value);
    const documented = [...page('errors.md').matchAll(/^\| `([A-Z_]+)`/gm)].map(([, code]) => code);
    expect(documented.sort()).toEqual(codes.sort());
  });
});

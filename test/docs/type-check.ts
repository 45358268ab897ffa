import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../support/index.ts';

const SCRIPT = /^(?:[cm]?([jt])sx?|([jt])(?:ava|ype)script)$/;
/** A directive that would silence the compiler, or a package that users cannot import. */
const EVASION = /@ts-[a-z-]+|@steadywire\/\w+/;

/**
 * Compiles the pages' TypeScript and JavaScript blocks, each as a module of its own, together with `files`.
 * Gives each error as `path:line: message`.
 */
export function typeErrors(pages, files) {
  const sources = new Map(pages.flatMap(modulesOf));
  for (const file of [...files, join(import.meta.dirname, 'names.d.ts')]) {
    sources.set(file, { path: relative(ROOT, file), text: readFileSync(file, 'utf8') });
  }
  const options = compilerOptions();
  const host = ts.createCompilerHost(options);
  host.readFile = (file) => sources.get(file)?.text ?? ts.sys.readFile(file);
  const program = ts.createProgram([...sources.keys()], options, host);

  return [...sources].flatMap(([file, { path, text }]) => {
    const source = program.getSourceFile(file);
    const problems = [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)];
    const evasion = EVASION.exec(text);
    if (evasion) problems.push({ start: evasion.index, messageText: `${evasion[0]} has no place in the docs` });
    return problems.map(({ start, messageText }) => {
      const { line } = source.getLineAndCharacterOfPosition(start);
      return `${path}:${line + 1}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`;
    });
  });
}

function modulesOf({ path, blocks }) {
  return blocks.flatMap(({ language, code, line, file }) => {
    // A quoted file is compiled where it lies, beside what it imports.
    const match = !file && SCRIPT.exec(language);
    // The blank lines put each statement on the line that it has in the page.
    const text = '\n'.repeat(line - 1) + code;
    return match ? [[join(ROOT, `${path}.${line}.${match[1] ?? match[2]}s`), { path, text }]] : [];
  });
}

/** The project's own options, with only the entry points that package.json publishes. */
function compilerOptions() {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
  const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const entries = Object.entries(exports).map(([subpath, built]) => [
    join('steadywire', subpath),
    [(built.import ?? built).replace(/dist\/(.+)\.js$/, 'src/$1.ts')],
  ]);
  return {
    ...options,
    paths: { ...Object.fromEntries(entries), '@steadywire/*': options.paths['@steadywire/*'] },
    moduleDetection: ts.ModuleDetectionKind.Force,
    // NestJS needs both.
    experimentalDecorators: true,
    erasableSyntaxOnly: false,
    allowJs: true,
    checkJs: true,
    // Otherwise a mistake in names.d.ts would silently turn a name into `any`.
    skipLibCheck: false,
    // A fragment may name a result only to show what it is.
    noUnusedLocals: false,
    noUnusedParameters: false,
  };
}

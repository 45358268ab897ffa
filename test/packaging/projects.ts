import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'vitest';
import { cached } from '../support/cache.ts';
import { Child, ROOT, scratchDirectory } from '../support/index.ts';
import { runTool } from '../support/tools.ts';

export const EXAMPLE = join(ROOT, 'examples/nestjs');

/** What users run Steadywire with, besides the example's own packages. Bun and Deno are their makers' packages. */
const TOOLS = { '@opentelemetry/api': '1.9.1', bun: '1.5.0', deno: '2.9.6', esbuild: '0.27.7', webpack: '5.114.5' };

const NPM_INSTALL = ['install', '--prefer-offline', '--no-audit', '--no-fund'];

/** Runs a command that must succeed, and gives its stdout and its stderr. */
export async function run(cwd: string, command: string, args: string[], env: NodeJS.ProcessEnv = {}) {
  await using child = new Child(command, args, { cwd, env, input: '' });
  const { code, lines, stderr } = await child.exited;
  expect(code, `${command} ${args.join(' ')}\n${lines.join('\n')}\n${stderr}`).toBe(0);
  return { lines, stderr };
}

/** Packing builds, so it works on a copy and leaves alone the dist/ that other tests are running. */
function copyOfProject(): string {
  const copy = scratchDirectory();
  cpSync(ROOT, copy, { recursive: true, filter: (path) => !['.git', 'node_modules', 'dist'].includes(basename(path)) });
  return copy;
}

/** CI packs once, and names the result in STEADYWIRE_TARBALL. */
export async function packTarball(): Promise<string> {
  if (process.env.STEADYWIRE_TARBALL) return process.env.STEADYWIRE_TARBALL;
  const [project, output] = [copyOfProject(), scratchDirectory()];
  symlinkSync(join(ROOT, 'node_modules'), join(project, 'node_modules'));
  await run(project, 'npm', ['pack', '--pack-destination', output]);
  return join(output, readdirSync(output)[0] as string);
}

export async function commitToGit(): Promise<string> {
  const project = copyOfProject();
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'];
  await run(project, 'git', ['init']);
  await run(project, 'git', ['add', '--all']);
  await run(project, 'git', [...settings.flatMap((setting) => ['-c', setting]), 'commit', '--no-verify', '-m', 'Copy']);
  return `git+${pathToFileURL(project)}`;
}

/** A new project with Steadywire and the test programs, and what npm said on stderr. */
export async function install(source: string): Promise<{ app: string; warnings: string }> {
  const app = join(scratchDirectory(), 'app');
  cpSync(join(import.meta.dirname, 'programs'), app, { recursive: true });
  writeFileSync(join(app, 'package.json'), '{ "private": true }');
  const env = { npm_config_loglevel: 'warn', npm_config_update_notifier: 'false' };
  return { app, warnings: (await run(app, 'npm', [...NPM_INSTALL, source], env)).stderr };
}

/** Puts the optional peers and the tools in the folder above a project, where it finds them. They are installed once. */
export function addTools(app: string): void {
  const example = JSON.parse(readFileSync(join(EXAMPLE, 'package.json'), 'utf8'));
  const dependencies = { ...example.dependencies, ...example.devDependencies, ...TOOLS };
  const tools = cached('node-tools', dependencies, (cwd) => {
    writeFileSync(join(cwd, 'package.json'), JSON.stringify({ private: true, dependencies }));
    runTool('npm', NPM_INSTALL, { cwd });
  });
  symlinkSync(join(tools, 'node_modules'), join(app, '../node_modules'));
}

import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { inPrivateNetwork } from './namespace.ts';
import { ROOT } from './scratch.ts';
import { afterThisProcess } from './watchdog.ts';

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;

export interface ChildOptions {
  /** The repository's root by default. */
  cwd?: string;
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  /** The user and group to run as. */
  account?: { uid: number; gid: number };
  /** Written to stdin, which is then closed. Without it, stdin stays open. */
  input?: string | Uint8Array;
  /** Runs in a network namespace of its own, whose loopback carries multicast. */
  privateNetwork?: boolean;
  /** Takes each line of stdout in place of `lines`, for output too large to keep. */
  onLine?: (line: string) => void;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  lines: string[];
  stderr: string;
}

/** A child process that never outlives this one. */
export class Child {
  readonly process: ChildProcessWithoutNullStreams;
  /** The lines of stdout so far. */
  readonly lines: string[] = [];
  /** All of stderr so far. */
  stderr = '';
  /** Resolves once the process has ended and its output has been read. */
  readonly exited: Promise<Exit>;
  running = true;
  readonly #changes = new EventEmitter().setMaxListeners(0);

  constructor(command: string, args: string[] = [], options: ChildOptions = {}) {
    const [file, ...rest] = options.privateNetwork ? inPrivateNetwork(command, args) : [command, ...args];
    this.process = spawn(file, rest, {
      cwd: options.cwd ?? ROOT,
      env: { ...process.env, ...options.env },
      ...options.account,
    });
    const { pid } = this.process;
    if (pid !== undefined) this.process.once('exit', afterThisProcess('kill', '-9', String(pid)));

    const { stdin, stdout, stderr } = this.process;
    const keepLine = (line: string): void => {
      this.lines.push(line);
      this.#changes.emit('change');
    };
    const keepError = (text: string): void => {
      this.stderr += text;
      this.#changes.emit('change');
    };
    createInterface({ input: stdout, crlfDelay: Number.POSITIVE_INFINITY }).on('line', options.onLine ?? keepLine);
    stderr.setEncoding('utf8').on('data', keepError);
    this.process.on('error', (error) => keepError(error.message));
    // A child may exit without reading all its input.
    stdin.on('error', () => {});
    if (options.input !== undefined) stdin.end(options.input);

    this.exited = new Promise((resolve) => {
      this.process.once('close', (code, signal) => {
        this.running = false;
        this.#changes.emit('change');
        resolve({ code, signal, lines: this.lines, stderr: this.stderr });
      });
    });
  }

  /** The first line of stdout, past or future, from index `from` on, that matches or contains `pattern`. */
  waitForLine(pattern: RegExp | string, from = 0): Promise<string> {
    let next = from;
    return this.#waitFor(`a line with ${pattern}`, () => {
      while (next < this.lines.length) {
        const line = this.lines[next++] as string;
        if (matches(line, pattern)) return line;
      }
      return undefined;
    });
  }

  /** The lines of stdout, once there are at least `count`. */
  waitForLines(count: number): Promise<string[]> {
    return this.#waitFor(`${count} lines`, () => (this.lines.length >= count ? this.lines : undefined));
  }

  /** All of stderr, once it matches or contains `pattern`. */
  waitForStderr(pattern: RegExp | string): Promise<string> {
    return this.#waitFor(`${pattern} on stderr`, () => (matches(this.stderr, pattern) ? this.stderr : undefined));
  }

  /** Sends a signal and waits for the exit. */
  kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<Exit> {
    this.process.kill(signal);
    return this.exited;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.kill();
  }

  #lastWords(): string {
    return [...this.lines.slice(-30), this.stderr].join('\n');
  }

  #waitFor<T>(what: string, find: () => T | undefined): Promise<T> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const found = find();
        if (found === undefined && this.running) return;
        this.#changes.off('change', check);
        if (found !== undefined) resolve(found);
        else reject(new Error(`${this.process.spawnfile} ended before it printed ${what}:\n${this.#lastWords()}`));
      };
      this.#changes.on('change', check);
      check();
    });
  }
}

function matches(text: string, pattern: RegExp | string): boolean {
  return typeof pattern === 'string' ? text.includes(pattern) : pattern.test(text);
}

export interface NodeOptions extends ChildOptions {
  /** Runs on plain Node, where `steadywire` is dist/. By default tsx is loaded, and it is the source. */
  built?: boolean;
  /** Flags for Node itself, such as `--expose-gc`. */
  nodeFlags?: string[];
}

/** Runs a JavaScript or TypeScript file, named from the repository's root. */
export function runNode(file: string, args: string[] = [], options: NodeOptions = {}): Child {
  const loader = options.built ? [] : ['--import', TSX];
  return new Child(process.execPath, [...loader, ...(options.nodeFlags ?? []), file, ...args], options);
}

/** Runs the text of a JavaScript module. Its relative imports start from the working directory. */
export function runScript(source: string, options: NodeOptions = {}): Child {
  return runNode('--input-type=module', ['--eval', source], options);
}

/** Runs one of the package's commands from dist/, which `npm run setup` builds. */
export function runBin(name: string, args: string[] = [], options: ChildOptions = {}): Child {
  const file = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).bin?.[name];
  if (!file) throw new Error(`package.json has no bin named ${name}`);
  return runNode(join(ROOT, file), args, { ...options, built: true });
}

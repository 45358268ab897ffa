import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, type Message } from 'steadywire';
import { expect } from 'vitest';
import { Child, type ChildOptions, owned, ROOT, runBin, scratchDirectory, uniqueName } from '../support/vitest.ts';

const NO_SETTINGS = {
  MQ_URL: '',
  MQ_USER: '',
  MQ_PASSWORD: '',
  MQ_JOLOKIA_URL: '',
  NO_COLOR: undefined,
  FORCE_COLOR: undefined,
};

/** The built commands, with MQ_URL set to what `url` gives when they are run. */
export function commandsFor(url: () => string) {
  const withUrl = (options: ChildOptions = {}) => ({
    ...options,
    env: { ...NO_SETTINGS, MQ_URL: url(), ...options.env },
  });
  const command =
    (name: string) =>
    (args: string[], options?: ChildOptions): Child =>
      owned(runBin(name, args, withUrl(options)));
  /** Runs a line of bash, in which `mq NAME` is a command and a pipe fails if any part does. */
  const shell = (line: string, options?: ChildOptions): Child => {
    const prelude = `set -o pipefail; mq() { "${process.execPath}" "${ROOT}/dist/cjs/mq-$1.cjs" "\${@:2}"; }`;
    return owned(new Child('bash', ['-c', `${prelude}; ${line}`], withUrl(options)));
  };
  return {
    send: command('mq-send'),
    recv: command('mq-recv'),
    stat: command('mq-stat'),
    doctor: command('mq-doctor'),
    serve: command('mq-broker'),
    shell,
    /** The same on a pseudo-terminal, where stdout and stderr are one. */
    onTerminal: (line: string, env: NodeJS.ProcessEnv = {}): Child =>
      shell('export -f mq; script -qefc "$LINE" /dev/null', {
        env: { LINE: line, SHELL: '/bin/bash', TERM: 'xterm-256color', CI: undefined, ...env },
      }),
    /** A new queue that holds the bodies. */
    async filled(bodies: unknown[]): Promise<string> {
      const queue = uniqueName('queue');
      await using client = await connect(url());
      await client.sendAll(queue, bodies as string[]);
      return queue;
    },
    /** What a queue holds. It stays there. */
    async contents(queue: string): Promise<Message[]> {
      await using client = await connect(url());
      const messages = [];
      for await (const message of client.browse(queue)) messages.push(message);
      return messages;
    },
  };
}

export function fileWith(content: string | Uint8Array, name = 'file'): string {
  const path = join(scratchDirectory(), name);
  writeFileSync(path, content);
  return path;
}

/** The lines that a command printed, which must have succeeded. */
export async function printed(child: Child): Promise<string[]> {
  const { code, lines, stderr } = await child.exited;
  expect(code, stderr).toBe(0);
  return lines;
}

/** The counts that mq-send gives when it fails. */
export function countsIn(stderr: string) {
  const match = /(\d+) confirmed, (\d+) not sent, (\d+) refused, (\d+) unknown/.exec(stderr);
  expect(match, stderr).not.toBeNull();
  const [confirmed, notSent, refused, unknown] = (match ?? []).slice(1).map(Number);
  return { confirmed, notSent, refused, unknown };
}

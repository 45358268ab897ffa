import { messageOf, printable } from '@steadywire/errors';
import { maskSecrets } from '@steadywire/uri';
import { Command, InvalidArgumentError } from 'commander';
import { version } from '../../../../package.json';
import { Exit, exitCodeOf, Failure } from './failure.ts';

/** Where mq-broker listens, and the other commands look, unless told otherwise. */
export const DEFAULT_ADDRESS = 'tcp://127.0.0.1:61616';

/** As long as a Node timer can wait. */
export const MAX_MILLISECONDS = 2 ** 31 - 1;

const TIME_UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A command line with what all the commands share. `epilogue` ends its help. */
export function createProgram(name: string, description: string, epilogue: string): Command {
  return new Command(name)
    .description(description)
    .version(version, '--version')
    .helpOption('-h, --help', 'show this help')
    .addHelpText('after', epilogue)
    .showHelpAfterError(`Run ${name} --help for the options and some examples.`)
    .configureOutput({ outputError: (text, write) => write(`${name}: ${withoutSecrets(text)}\n`) })
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? Exit.ok : Exit.usage));
}

/** Commander quotes what it refuses, which may be `--password=…`, or a connection string in the wrong place. */
function withoutSecrets(text: string): string {
  const lines = text
    .replace(/^error: /, '')
    .replace(/^(unknown option '(?:--[^=']*|-[^-]))[^\n]*'/, "$1'")
    .trimEnd()
    .split('\n');
  return printable(maskSecrets(lines.join(' ')));
}

/** Parses the command line and runs its action. What that throws becomes a line on stderr and the exit status. */
export async function run(program: Command): Promise<void> {
  try {
    await program.parseAsync();
  } catch (error) {
    process.exitCode = exitCodeOf(error);
    for (const line of [error instanceof Failure && error.outcome, messageOf(error)]) {
      if (line) console.error(`${program.name()}: ${printable(line)}`);
    }
  }
}

/** Reads an option's value as a whole number in a range. */
export function integer(min: number, max: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = /^\s*[+-]?\d+\s*$/.test(text) ? Number(text) : Number.NaN;
    if (value >= min && value <= max) return value;
    const range = max === Number.MAX_SAFE_INTEGER ? `${min} up` : `${min} to ${max}`;
    throw new InvalidArgumentError(`It must be a whole number from ${range}.`);
  };
}

/** Reads a time as milliseconds, which is what a number with no unit means. */
export function duration(min: number, max: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const [, whole, amount = whole, unit = 'ms'] =
      /^\s*(?:\+?(\d+)|(\d+(?:\.\d+)?) ?(ms|s|m|h|d))\s*$/.exec(text) ?? [];
    const value = Math.round(Number(amount) * TIME_UNITS[unit as keyof typeof TIME_UNITS]);
    if (value >= min && value <= max) return value;
    if (value > max) throw new InvalidArgumentError(`It must be at most ${max} ms.`);
    throw new InvalidArgumentError(
      `It must be a time from ${min} ms up: whole milliseconds, or such as 5s, 2m, 1.5h or 7d.`,
    );
  };
}

/** Reads an option's value as the length of a wait. */
export const milliseconds: (text: string) => number = duration(1, MAX_MILLISECONDS);

/** Gathers the values of an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Child, type ChildOptions } from './child.ts';
import { ROOT } from './scratch.ts';

const HOME = process.env.ACTIVEMQ_HOME || '/usr/share/activemq';

/** The jars of ActiveMQ and of its official client. */
export const ACTIVEMQ_CLASS_PATH = [join(HOME, 'lib/*'), join(HOME, 'lib/optional/*')].join(delimiter);

/** Why real ActiveMQ and the Java peer cannot run here, or undefined if they can. */
export function whyNoActiveMq(): string | undefined {
  if (!existsSync(join(HOME, 'lib')))
    return `ActiveMQ is not in ${HOME}: set ACTIVEMQ_HOME or install Debian's package`;
  if (spawnSync('sh', ['-c', 'command -v java && command -v javac']).status !== 0) return 'no JDK is on the PATH';
  return undefined;
}

export interface JvmOptions {
  /** The full JIT and a large heap, for benchmarks. By default the JVM is tuned to start quickly. */
  fullJit?: boolean;
  /** Further flags, which win over the usual ones. */
  jvmFlags?: string[];
}

const QUICK_START = ['-Xmx768m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-XX:-UsePerfData'];
const FULL_SPEED = ['-Xms1g', '-Xmx3g'];

/** Runs a main class with ActiveMQ's jars, and `classes` if given, on the class path. ActiveMQ logs to stdout. */
export function runJava(
  mainClass: string,
  args: string[],
  options: JvmOptions & ChildOptions & { classes?: string } = {},
): Child {
  const flags = [
    ...(options.fullJit ? FULL_SPEED : QUICK_START),
    '-Djava.net.preferIPv4Stack=true',
    // Left to itself, ActiveMQ seeds its ids by listening on every interface for 100 ms.
    '-Dactivemq.idgenerator.hostname=localhost',
    `-Dactivemq.idgenerator.localport=${randomInt(1, 2 ** 31)}`,
    // Debian's build logs through log4j 1, and Apache's through log4j 2.
    `-Dlog4j.configuration=file:${join(ROOT, 'test/support/java/log4j.properties')}`,
    '-Dlog4j2.level=INFO',
    ...(options.jvmFlags ?? []),
  ];
  const classPath = [options.classes, ACTIVEMQ_CLASS_PATH].filter(Boolean).join(delimiter);
  return new Child('java', [...flags, '-cp', classPath, mainClass, ...args], options);
}

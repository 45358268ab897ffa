import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fetchArtifacts, filesIn } from './maven.ts';

/** The lines of ActiveMQ Classic that the tests run on. */
export const ACTIVEMQ_VERSIONS = ['6.3', '5.19', '5.17'] as const;
export type ActiveMqVersion = (typeof ACTIVEMQ_VERSIONS)[number];

function chosenVersion(): ActiveMqVersion {
  const wanted = process.env.ACTIVEMQ_VERSION || '6.3';
  const version = ACTIVEMQ_VERSIONS.find((known) => known === wanted);
  if (!version) throw new Error(`ACTIVEMQ_VERSION is ${wanted}, not one of ${ACTIVEMQ_VERSIONS.join(', ')}`);
  return version;
}

/** The line of every broker and Java client that names no other. */
export const ACTIVEMQ_VERSION = chosenVersion();

/** The package of a line's JMS classes. */
export function jmsPackage(version = ACTIVEMQ_VERSION): 'jakarta.jms' | 'javax.jms' {
  return version.startsWith('5.') ? 'javax.jms' : 'jakarta.jms';
}

/** Makes SLF4J log through java/log4j.properties, as Debian's build does. */
export const LOGGING = ['org.slf4j:slf4j-api:2.0.20', 'org.slf4j:slf4j-reload4j:2.0.20'];

const modules = (release: string, ...names: string[]): string[] =>
  names.map((name) => `org.apache.activemq:activemq-${name}:${release}`);

const ARTIFACTS = {
  '6.3': [
    ...modules('6.3.3', 'broker', 'client', 'spring', 'kahadb-store', 'jdbc-store', 'stomp'),
    // Not every Maven mirror has this module at 6.3.3.
    ...modules('6.3.1', 'jaas'),
    'org.springframework:spring-context:7.0.9',
  ],
  '5.19': [
    ...modules('5.19.1', 'broker', 'client', 'spring', 'jaas', 'kahadb-store'),
    // Not every Maven mirror has these two modules at 5.19.
    ...modules('5.18.7', 'jdbc-store'),
    ...modules('5.18.6', 'stomp'),
    'org.springframework:spring-context:5.3.39',
  ],
};

function installedJars(): string[] {
  const home = process.env.ACTIVEMQ_HOME || '/usr/share/activemq';
  if (!existsSync(join(home, 'lib')))
    throw new Error(`ActiveMQ 5.17 is not in ${home}: set ACTIVEMQ_HOME or install Debian's package`);
  const files = ['lib', 'lib/optional'].flatMap((folder) => filesIn(join(home, folder)));
  // Debian's package links to some jars that it does not install.
  return files.filter((file) => file.endsWith('.jar') && existsSync(file));
}

/** The jars of a line's broker and Java client, fetched if need be. */
export function activeMqJars(version: ActiveMqVersion): string[] {
  if (version === '5.17') return installedJars();
  return fetchArtifacts(`activemq-${version}`, [...ARTIFACTS[version], ...LOGGING]);
}

/** What 6.3 needs for an AMQP connector. Only the benchmarks fetch it. */
export function amqpJars(): string[] {
  return fetchArtifacts('activemq-amqp', modules('6.3.3', 'amqp')).filter((jar) =>
    /(amqp|proton-j)-[\d.]+jar$/.test(jar),
  );
}

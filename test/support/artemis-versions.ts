import { basename } from 'node:path';
import { LOGGING } from './activemq-versions.ts';
import { cached } from './cache.ts';
import { type Libraries, prepareLibraries } from './jvm.ts';
import { fetchArtifacts, filesIn } from './maven.ts';
import { runTool } from './tools.ts';

/** The releases of Artemis that the tests run on. */
export const ARTEMIS_VERSIONS = ['2.55', '2.40'] as const;
export type ArtemisVersion = (typeof ARTEMIS_VERSIONS)[number];

function chosenVersion(): ArtemisVersion {
  const wanted = process.env.ARTEMIS_VERSION || '2.55';
  const version = ARTEMIS_VERSIONS.find((known) => known === wanted);
  if (!version) throw new Error(`ARTEMIS_VERSION is ${wanted}, not one of ${ARTEMIS_VERSIONS.join(', ')}`);
  return version;
}

/** The release of every Artemis broker and Java client that names no other. */
export const ARTEMIS_VERSION = chosenVersion();

/** The Java peer reads and writes JSON. */
const EXTRAS = [...LOGGING, 'com.fasterxml.jackson.core:jackson-databind:2.22.4'];

function jarsOfArchive(): string[] {
  const [archive = ''] = fetchArtifacts('artemis-archive', ['org.apache.activemq:apache-artemis:2.40.0:tar.gz:bin']);
  const home = cached('artemis-2.40', archive, (cwd) =>
    runTool('tar', ['-xzf', archive, '--strip-components=1'], { cwd }),
  );
  const jars = filesIn(`${home}/lib`).filter((file) => file.endsWith('.jar') && !/^(log4j|slf4j)/.test(basename(file)));
  return [...jars, ...fetchArtifacts('artemis-extras', EXTRAS)];
}

function jarsOfModules(): string[] {
  const modules = ['server', 'openwire-protocol', 'stomp-protocol', 'amqp-protocol'];
  return fetchArtifacts('artemis-2.55', [
    ...modules.map((name) => `org.apache.artemis:artemis-${name}:2.55.0`),
    // Not every Maven mirror has this module at 2.55.0.
    'org.apache.artemis:artemis-jms-client:2.54.0',
    ...EXTRAS,
  ]);
}

/** The libraries of a release of Artemis, fetched if need be. They hold its own JMS client, and Classic's. */
export function artemisLibraries(version = ARTEMIS_VERSION): Libraries {
  return prepareLibraries('Artemis', version === '2.40' ? jarsOfArchive() : jarsOfModules());
}

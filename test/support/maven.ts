import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, exclusively } from './cache.ts';
import { runTool } from './tools.ts';
import { element, textElements } from './xml.ts';

const COPY = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies';

function dependency(coordinates: string): string {
  const [groupId, artifactId, version, type, classifier] = coordinates.split(':');
  const nothing = element('exclusion', {}, textElements({ groupId: '*', artifactId: '*' }));
  // An archive holds its own dependencies.
  const exclusions = type ? element('exclusions', {}, nothing) : '';
  return element('dependency', {}, textElements({ groupId, artifactId, version, type, classifier }), exclusions);
}

function pom(artifacts: string[]): string {
  const project = { modelVersion: '4.0.0', groupId: 'test', artifactId: 'test', version: 1, packaging: 'pom' };
  return element('project', {}, textElements(project), element('dependencies', {}, ...artifacts.map(dependency)));
}

/** The files in a folder, in an order that stays the same. */
export function filesIn(folder: string): string[] {
  return readdirSync(folder)
    .sort()
    .map((file) => join(folder, file));
}

/** Fetches `group:artifact:version[:type:classifier]` and all that they depend on, once, and returns the files. */
export function fetchArtifacts(name: string, artifacts: string[]): string[] {
  const folder = cached(name, artifacts, (cwd) => {
    writeFileSync(join(cwd, 'pom.xml'), pom(artifacts));
    const args = [
      '--batch-mode',
      '--quiet',
      '--strict-checksums',
      '--update-snapshots',
      COPY,
      '-DincludeScope=runtime',
      '-DoutputDirectory=lib',
    ];
    const env = {
      ...process.env,
      MAVEN_OPTS: `-XX:TieredStopAtLevel=1 ${process.env.MAVEN_OPTS ?? ''}`,
    };
    // Before 3.9, two runs of Maven can corrupt the local repository that they share.
    exclusively('maven', () => runTool('mvn', args, { cwd, env }));
  });
  return filesIn(join(folder, 'lib'));
}

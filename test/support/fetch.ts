// Fetches and prepares every broker that the tests can run on. Otherwise each is fetched when a test first needs it.
import { ACTIVEMQ_VERSIONS } from './activemq-versions.ts';
import { ARTEMIS_VERSIONS, artemisLibraries } from './artemis-versions.ts';
import { jolokiaAgent } from './jolokia.ts';
import { activeMqLibraries } from './jvm.ts';
import { postgresDriver } from './postgres.ts';

for (const version of ACTIVEMQ_VERSIONS)
  console.log(`ActiveMQ ${version}: ${activeMqLibraries(version).jars.length} jars`);
for (const version of ARTEMIS_VERSIONS)
  console.log(`Artemis ${version}: ${artemisLibraries(version).jars.length} jars`);
console.log(`PostgreSQL's driver: ${postgresDriver().length} jars`);
console.log(`Jolokia: ${jolokiaAgent()}`);

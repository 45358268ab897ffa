// Free of vitest, so that benchmarks and the chaos run can use it too. Tests import ./vitest.ts.
export {
  ActiveMq,
  type ActiveMqPair,
  createActiveMq,
  startActiveMq,
  startActiveMqPair,
  whyNoActiveMq,
} from './activemq.ts';
export type { ActiveMqOptions, Right } from './activemq-config.ts';
export { ACTIVEMQ_VERSION, ACTIVEMQ_VERSIONS, type ActiveMqVersion, jmsPackage } from './activemq-versions.ts';
export {
  Artemis,
  type ArtemisCluster,
  type ArtemisPair,
  createArtemis,
  startArtemis,
  startArtemisCluster,
  startArtemisPair,
  whyNoArtemis,
} from './artemis.ts';
export type { ArtemisOptions } from './artemis-config.ts';
export { ARTEMIS_VERSION, ARTEMIS_VERSIONS, type ArtemisVersion, artemisLibraries } from './artemis-versions.ts';
export { type Identity, STORE_PASSWORD, type TestCertificates, testCertificates } from './certificates.ts';
export { Child, type ChildOptions, type Exit, type NodeOptions, runBin, runNode, runScript } from './child.ts';
export {
  COMPOSITE_QUEUE,
  CONFIGURATIONS,
  type ConfigurationName,
  type Deployment,
  startConfiguration,
} from './configurations.ts';
export { type AcknowledgeMode, JavaConnection, JavaConsumer, JavaSession } from './java-client.ts';
export { type JavaBody, type JavaMessage, type JavaSendOptions, type Typed, typed } from './java-messages.ts';
export { JavaError, JavaPeer, type JavaPeerOptions, startArtemisPeer, startJavaPeer } from './java-peer.ts';
export { compileJava } from './javac.ts';
export { activeMqLibraries, type JvmOptions, runJava } from './jvm.ts';
export type { JvmBroker, JvmBrokerPair } from './jvm-broker.ts';
export { type Listener, startListener, startMuteListener } from './listener.ts';
export {
  asJson,
  browse,
  browseJson,
  collect,
  collectJson,
  deadLetterQueueOf,
  numbered,
  numbers,
  subscribe,
  texts,
} from './messages.ts';
export { inPrivateNetwork, whyNoPrivateNetwork } from './namespace.ts';
export { claimPort, portOf } from './ports.ts';
export {
  type Database,
  type DatabaseProxy,
  Postgres,
  startDatabaseProxy,
  startPostgres,
  whyNoPostgres,
} from './postgres.ts';
export { ROOT, scratchDirectory, uniqueName } from './scratch.ts';
export { failureOf, next, until } from './waiting.ts';

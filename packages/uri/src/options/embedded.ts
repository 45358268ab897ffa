import { type Effective, flag, label, matching, millis, option, optional } from './declare.ts';

const BROKER_OPTIONS = {
  'broker.persistent': option(
    flag,
    false,
    'Keep messages on disk. Writing `broker.dataDirectory` makes true the default.',
  ),
  'broker.dataDirectory': option(label, 'activemq-data', 'Where a persistent broker keeps its files.'),
  'broker.deleteAllMessagesOnStartup': option(flag, false, 'Empty the store when the broker starts.'),
};

/** The options of `vm://`. */
export const VM_OPTIONS = {
  create: option(flag, true, 'Start the broker if none of this name is running.'),
  waitForStart: option(millis(-1), -1, 'With `create=false`, how long to wait for the broker. 0 and -1 do not wait.'),
  brokerConfig: optional(
    matching('a file, as in xbean:activemq.xml', /^(?!(broker|properties|(xbean:)?https?):)./i),
    'The activemq.xml or JSON file from which to start the broker, with its listeners and its store.',
  ),
  ...BROKER_OPTIONS,
};

/** The options of `peer://`. */
export const PEER_OPTIONS = {
  network: option(
    flag,
    false,
    'Listen on every interface and find peers on other machines. Otherwise all stays local.',
  ),
  ...BROKER_OPTIONS,
};

/** The settings of an in-process broker and of the link to it. */
export type VmOptions = Effective<typeof VM_OPTIONS>;

/** The settings of a peer. */
export type PeerOptions = Effective<typeof PEER_OPTIONS>;

export { type ClusterOptions, startCluster } from './brokers/cluster.ts';
export type { BrokerGroup, GroupOptions } from './brokers/group.ts';
export type { Member, MemberState } from './brokers/member.ts';
export { type BrokerPair, startPair } from './brokers/pair.ts';
export { FaultProxy, type FrameHook, type ProxyFrame, startFaultProxy } from './fault-proxy.ts';
export type { Direction } from './faults.ts';
export type { ProxyLink } from './proxy-link.ts';
export type { Verdict } from './relay.ts';

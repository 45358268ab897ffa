export { type FaultProxy, type FrameHook, type ProxyFrame, startFaultProxy } from './fault-proxy.ts';
export type { Direction } from './faults.ts';
export type { Verdict } from './lane.ts';
export type { ProxyLink } from './proxy-link.ts';

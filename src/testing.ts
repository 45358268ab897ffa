export {
  type Direction,
  type FaultProxy,
  type FrameHook,
  type ProxyFrame,
  type ProxyLink,
  startFaultProxy,
  type Verdict,
} from '@steadywire/testing';

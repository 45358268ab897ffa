import { printable } from '@steadywire/errors';
import { counted, type Paint } from '../common/style.ts';
import type { Examination } from './examine.ts';
import type { Layer, Plan, Schedule } from './plan.ts';
import type { Finding } from './probe.ts';

/** The defaults that most often explain a surprise. The rest are shown on request. */
const NOTABLE = new Set([
  'jms.prefetchPolicy.queuePrefetch',
  'jms.redeliveryPolicy.maximumRedeliveries',
  'randomize',
  'timeout',
  'minAckCount',
  'fanOutQueues',
  'connectionTimeout',
  'wireFormat.maxInactivityDuration',
]);

const ROLES: Partial<Record<Layer['kind'], string>> = {
  failover: 'one member at a time',
  fanout: 'all members at once',
  multicast: 'the brokers that announce themselves',
  dns: 'the brokers behind this name',
  vm: "a broker in the client's process, which is not probed",
  peer: "a bridged broker in the client's process, which is not probed",
};

/** The stack as a tree, with each layer's options under it. */
export function drawPlan(plan: Plan, showsAll: boolean, paint: Paint): string[] {
  function drawOptions({ options, written }: Plan['client']): string[] {
    return Object.entries(options).flatMap(([name, value]) => {
      const line = printable(`${name} = ${value ?? 'not set'}`);
      if (written.includes(name)) return [line];
      return showsAll || NOTABLE.has(name) ? [paint('dim', `${line} (default)`)] : [];
    });
  }

  function drawLayer(layer: Layer): string[] {
    const role = layer.name === 'static' ? 'a fixed list' : ROLES[layer.kind];
    const title = paint('bold', printable(layer.name)) + (role ? `: ${role}` : '');
    const details = [...drawOptions(layer), ...(layer.backOff ? [describeSchedule(layer.backOff)] : [])];
    return drawBranch(title, details, (layer.members ?? []).map(drawLayer));
  }

  const stack = drawBranch(paint('bold', 'client'), drawOptions(plan.client), [drawLayer(plan.stack)]);
  const lone =
    plan.stack.kind === 'socket' ? ['', `A bare address does not reconnect; failover:(${plan.stack.name}) does.`] : [];
  const noEffect = plan.noEffect.map(({ name, reason }) => `  ${paint('yellow', printable(name))}: ${reason}`);
  return [plan.uri, '', ...stack, ...lone, ...(noEffect.length > 0 ? ['', 'Options with no effect', ...noEffect] : [])];
}

function drawBranch(title: string, details: string[], children: string[][]): string[] {
  const rail = children.length > 0 ? '│  ' : '   ';
  const drawChild = (lines: string[], index: number): string[] => {
    const [first, later] = index === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return lines.map((line, row) => (row === 0 ? first : later) + line);
  };
  return [title, ...details.map((line) => rail + line), ...children.flatMap(drawChild)];
}

function describeSchedule({ delays, attempts }: Schedule): string {
  if (attempts === 0) return 'back-off: none, as it never reconnects';
  const waits = delays.map((delay) => (delay < 1000 ? `${delay} ms` : `${Number((delay / 1000).toFixed(1))} s`));
  const end = attempts === undefined ? 'never gives up' : `gives up after ${counted(attempts, 'attempt')}`;
  return `back-off: up to ${waits.join(', ')}${attempts === delays.length ? '' : ', …'}; ${end}`;
}

/** Each address's steps, and then the verdict. */
export function drawFindings({ usable, findings }: Examination, paint: Paint): string[] {
  const row = (mark: string, step: string, text: string = ''): string =>
    `  ${mark} ${step.padEnd(10)}${printable(text)}`.trimEnd();
  const draw = ({ address, steps, broker, roundTrip, failure }: Finding): string[] => {
    const product = [broker?.product, broker?.version].filter(Boolean).join(' ') || 'version unknown';
    const ending = failure
      ? [row(paint('red', '✗'), failure.step, failure.cause), row(' ', 'fix', failure.fix)]
      : [row(' ', 'broker', `${broker?.name ?? 'unnamed'} (${product}), round trip ${roundTrip} ms`)];
    const passed = steps.map(({ step, detail }) => row(paint('green', '✓'), step, detail));
    return ['', paint('bold', printable(address)), ...passed, ...ending];
  };
  const reached = `${findings.filter(({ ok }) => ok).length} of ${findings.length} reached`;
  const verdict = usable > 0 ? paint('green', 'A client would connect') : paint('red', 'A client would not connect');
  return [
    ...findings.flatMap(draw),
    '',
    findings.length > 0 ? `${verdict}: ${reached}.` : 'There is nothing to probe.',
  ];
}

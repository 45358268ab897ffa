import { discover, type Found } from '@steadywire/transports';
import { fanoutOptions, isSecure, nameOf, type UriNode, withNestedOptions } from '@steadywire/uri';
import type { Access } from '../common/access.ts';
import { membersOf } from './plan.ts';
import { type Finding, failedAt, probe } from './probe.ts';

/** Brokers announce themselves twice a second, so after the first is heard, the rest are within this time. */
const GATHERING_TIME = 1000;

/** What the probes of a string, or of a part of one, found. */
export interface Examination {
  /** How many brokers this part could give the layer above it. */
  readonly usable: number;
  readonly findings: Finding[];
}

/** Probes every address of the string at once. */
export function examine(access: Access, timeout: number): Promise<Examination> {
  const requireTls = isSecure(access.tree);

  async function visit(node: UriNode, parent?: UriNode): Promise<Examination> {
    if (node.kind === 'socket') {
      const finding = await probe(node, access, timeout);
      return { usable: Number(finding.ok), findings: [finding] };
    }
    if (node.kind === 'dns' || node.kind === 'multicast') {
      const inherit = ({ node }: Found): UriNode =>
        parent && 'members' in parent ? withNestedOptions(parent, node) : node;
      return gather(node, requireTls, timeout).then(
        (found) => visitAll(found.map(inherit), node),
        (error) => ({ usable: 0, findings: [failedAt('discovery', nameOf(node), error)] }),
      );
    }
    // A broker in the client's own process has no address, and starting one would open its store.
    if (!('members' in node)) return { usable: 1, findings: [] };
    const { usable, findings } = await visitAll(membersOf(node), node);
    if (node.scheme === 'static') return { usable, findings };
    return { usable: Number(usable >= (node.kind === 'fanout' ? fanoutOptions(node).minAckCount : 1)), findings };
  }

  async function visitAll(nodes: UriNode[], parent: UriNode): Promise<Examination> {
    const parts = await Promise.all(nodes.map((node) => visit(node, parent)));
    return {
      usable: parts.reduce((sum, { usable }) => sum + usable, 0),
      findings: parts.flatMap(({ findings }) => findings),
    };
  }

  return visit(access.tree);
}

/** The brokers that a discovery agent finds. Rejects if there are none in time. */
function gather(agent: UriNode, requireTls: boolean, timeout: number): Promise<readonly Found[]> {
  const listening = new AbortController();
  let brokers: readonly Found[] = [];
  let fault = new Error(`no broker was found within ${timeout} ms`);
  return new Promise((resolve, reject) => {
    const finish = (): void => {
      clearTimeout(timer);
      listening.abort();
      if (brokers.length > 0) resolve(brokers);
      else reject(fault);
    };
    let timer = setTimeout(finish, timeout);
    discover([agent], {
      signal: listening.signal,
      requireTls,
      onWarning(warning) {
        fault = warning;
      },
      onChange(found) {
        if (brokers.length === 0 && found.length > 0) {
          clearTimeout(timer);
          timer = setTimeout(finish, agent.kind === 'dns' ? 0 : GATHERING_TIME);
        }
        brokers = found;
      },
    });
  });
}

import { endpoints, fanoutOptions, type UriNode } from '@steadywire/uri';
import type { Access } from '../common/access.ts';
import { membersOf } from './plan.ts';
import { type Finding, failedAt, probe } from './probe.ts';

/** What the probes of a string, or of a part of one, found. */
export interface Examination {
  /** How many brokers this part could give the layer above it. */
  readonly usable: number;
  readonly findings: Finding[];
}

/** Probes every address of the string at once. */
export function examine(access: Access, timeout: number): Promise<Examination> {
  async function visit(node: UriNode): Promise<Examination> {
    if (node.kind === 'socket') {
      const finding = await probe(node, access, timeout);
      return { usable: Number(finding.ok), findings: [finding] };
    }
    if (node.kind === 'dns' || node.kind === 'multicast') {
      return { usable: 0, findings: [failedAt('discovery', endpoints(node).join(), 'discovery is not supported')] };
    }
    // A broker in the client's own process has no address, and starting one would open its store.
    if (!('members' in node)) return { usable: 1, findings: [] };
    const { usable, findings } = await visitAll(membersOf(node));
    if (node.scheme === 'static') return { usable, findings };
    return { usable: Number(usable >= (node.kind === 'fanout' ? fanoutOptions(node).minAckCount : 1)), findings };
  }

  async function visitAll(nodes: UriNode[]): Promise<Examination> {
    const parts = await Promise.all(nodes.map((node) => visit(node)));
    return {
      usable: parts.reduce((sum, { usable }) => sum + usable, 0),
      findings: parts.flatMap(({ findings }) => findings),
    };
  }

  return visit(access.tree);
}

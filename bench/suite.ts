import type { ActiveMq } from '../test/support/index.ts';
import type { ClientName, Workers } from './workers.ts';

export interface Settings {
  readonly workers: Workers;
  readonly rounds: number;
  /** Multiplies the time of each run that is bounded by time. */
  readonly scale: number;
  readonly clients: readonly ClientName[];
  /** Whether the command line asks for the row with this title. */
  includes(title: string): boolean;
  /** One ActiveMQ for all suites, started on first use, so that each need not warm its own. */
  sharedBroker(): Promise<ActiveMq>;
}

/** What a suite found: Markdown, and perhaps a chart. */
export interface Report {
  readonly markdown: string;
  readonly svg?: string;
}

export type Suite = (settings: Settings) => Promise<Report>;

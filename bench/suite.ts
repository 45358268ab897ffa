import type { ClientName, Workers } from './workers.ts';

export interface Settings {
  readonly workers: Workers;
  readonly rounds: number;
  readonly clients: readonly ClientName[];
  /** Whether the command line asks for the row with this title. */
  includes(title: string): boolean;
}

/** What a suite found: Markdown, and perhaps a chart. */
export interface Report {
  readonly markdown: string;
  readonly svg?: string;
}

export type Suite = (settings: Settings) => Promise<Report>;

import { prepareTls, tlsOptionsOf } from '@steadywire/transports';
import { type AccessFlags, readAccess } from '../common/access.ts';
import { Exit } from '../common/failure.ts';
import { painterFor, printableLines } from '../common/style.ts';
import { examine } from './examine.ts';
import { planOf } from './plan.ts';
import { drawFindings, drawPlan } from './report.ts';

/** The flags of mq-doctor. */
export interface DoctorFlags extends AccessFlags {
  readonly offline?: boolean;
  readonly all?: boolean;
  readonly json?: boolean;
  readonly timeout: number;
}

/** Runs mq-doctor. */
export async function doctor(url: string | undefined, flags: DoctorFlags): Promise<void> {
  const given = readAccess({ ...flags, url: url ?? flags.url });
  // Offline, the stores that a string names may be on another machine.
  const tls = flags.offline ? given.tls : tlsOptionsOf(given.tree, given.tls);
  const access = { ...given, tls: await prepareTls(given.tree, tls) };
  const plan = planOf(access.tree);
  const paint = painterFor(process.stdout);
  if (!flags.json) console.log(drawPlan(plan, flags.all === true, paint).join('\n'));

  const examination = flags.offline ? undefined : await examine(access, flags.timeout);
  if (examination?.usable === 0) process.exitCode = Exit.noBroker;
  if (flags.json) {
    const verdict = examination && { ok: examination.usable > 0, probes: examination.findings };
    console.log(printableLines(JSON.stringify({ ...plan, ...verdict }, undefined, 2)));
  } else if (examination) {
    console.log(drawFindings(examination, paint).join('\n'));
  }
}

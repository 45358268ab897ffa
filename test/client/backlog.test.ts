import { describeWithActiveMq, sharedActiveMq } from '../support/vitest.ts';
import { backlogCases } from './backlog-cases.ts';

/** The full run: BACKLOG_SIZE=1000000 npx vitest run test/client/backlog.test.ts */
const SIZE = Number(process.env.BACKLOG_SIZE ?? 100_000);

describeWithActiveMq('two slow consumers on a large backlog', () => {
  const broker = sharedActiveMq({ fullJit: SIZE > 100_000 });

  backlogCases(broker, SIZE);
});

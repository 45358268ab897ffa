// Installs and builds, so that `npm start` and `npm test` work on a fresh clone with only Node and npm.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const INSTALLED_LOCKFILE = 'node_modules/.pnpm/lock.yaml';

const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, process.stderr] });

const isInstalled =
  existsSync(INSTALLED_LOCKFILE) && readFileSync(INSTALLED_LOCKFILE).equals(readFileSync('pnpm-lock.yaml'));

if (!isInstalled) run('npx -y pnpm@12.31.0 install --frozen-lockfile --ignore-scripts');
run('npx tsup --silent --no-dts');

import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../support/index.ts';
import { readPage } from './page.ts';

/** Each relative link that leads to no file or to no heading, as `page:line: cause`. Nothing is fetched. */
export function brokenLinks(page) {
  return page.links.flatMap(({ target, line }) => {
    const fault = URL.canParse(target) ? undefined : faultOf(page, target);
    return fault ? [`${page.path}:${line}: ${fault}`] : [];
  });
}

function faultOf(page, target) {
  const [file, anchor] = target.split('#');
  const path = file ? join(dirname(page.path), file) : page.path;
  if (file && (path.startsWith('..') || !existsSync(join(ROOT, path)))) return `there is no ${path}`;
  if (!anchor || !path.endsWith('.md')) return undefined;
  const { anchors } = file ? readPage(path) : page;
  return anchors.has(anchor) ? undefined : `${path} has no heading #${anchor}`;
}

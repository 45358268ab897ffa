import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import GithubSlugger from 'github-slugger';
import MarkdownIt from 'markdown-it';
import { ROOT } from '../support/index.ts';

const markdown = new MarkdownIt();

/** The fenced blocks, links and anchors of a Markdown page. `path` starts at the project's root, and lines at 1. */
export function readPage(path, text = readFileSync(join(ROOT, path), 'utf8')) {
  const page = { path, blocks: [], links: [], anchors: new Set() };
  const slugger = new GithubSlugger();
  let [line, previous] = [1];
  for (const token of markdown.parse(text, {})) {
    // A table's cells have no position of their own, and take their row's.
    if (token.map) line = token.map[0] + 1;
    if (token.type === 'fence') {
      const [language] = token.info.trim().toLowerCase().split(/\W/);
      // A fence names the file that it quotes with `file=`, or the program whose output it shows with `output=`.
      const [file, output] = [/ file=(\S+)/, / output=(\S+)/].map((pattern) => pattern.exec(token.info)?.[1]);
      page.blocks.push({ language, code: token.content, line: line + 1, file, output });
    }
    if (previous?.type === 'heading_open') page.anchors.add(slugger.slug(plainText(token)));
    for (const child of token.children ?? []) {
      if (child.type.endsWith('break')) line++;
      const target = child.attrGet('href') ?? child.attrGet('src');
      if (target !== null) page.links.push({ target: decodeURI(target), line });
    }
    previous = token;
  }
  return page;
}

const plainText = (inline) => inline.children.map(({ content }) => content).join('');

/** The runs between a pattern's `%` signs, as regular expressions with no quantifier, which cannot backtrack. */
function runsOf(pattern: string, escapeMark: string | undefined): string[] {
  const characters = [...pattern];
  const runs = [''];
  for (let index = 0; index < characters.length; index++) {
    const character = characters[index];
    const next = characters[index + 1];
    // Before any other character, ActiveMQ takes the escape mark as itself.
    const escapes = character === escapeMark && next !== undefined && ['%', '_', escapeMark].includes(next);
    if (escapes) index++;
    if (!escapes && character === '%') runs.push('');
    else if (!escapes && character === '_') runs[runs.length - 1] += '.';
    else runs[runs.length - 1] += `\\u{${characters[index]?.codePointAt(0)?.toString(16)}}`;
  }
  return runs;
}

/** Compiles a LIKE pattern. The earliest match of each run is always good enough, so none is tried twice. */
export function compileLike(pattern: string, escapeMark: string | undefined): (text: string) => boolean {
  const runs = runsOf(pattern, escapeMark).map(
    (run: string, index: number, all: string[]) =>
      new RegExp(index === all.length - 1 ? `${run}$` : run, index === 0 ? 'suy' : 'sug'),
  );
  return (text: string): boolean => {
    let position = 0;
    for (const run of runs) {
      run.lastIndex = position;
      if (!run.test(text)) return false;
      position = run.lastIndex;
    }
    return true;
  };
}

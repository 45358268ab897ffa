const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;

/** The JSON of a valid record's `body`, with its numbers as written. JSON.parse would round and respell them. */
export function bodyAsWritten(record: string): string {
  let body = '';
  let member: string[] = [];
  let depth = 0;
  for (const token of record.match(TOKEN) ?? []) {
    if (token === '}' || token === ']') depth--;
    if (depth > 1 || (depth === 1 && token !== ',')) {
      member.push(token);
    } else if (member[0] !== undefined) {
      if (JSON.parse(member[0]) === 'body') body = member.slice(2).join('');
      member = [];
    }
    if (token === '{' || token === '[') depth++;
  }
  return body;
}

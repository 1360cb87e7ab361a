// Reads a patch into files, and keeps a bounded part of it.

const maxRead = 32 << 20, maxFiles = 1000, maxLines = 3000, maxColumns = 2000;

// unquote reads git's C notation, which spells each byte beyond ASCII in octal.
function unquote(word) {
  if (!word.startsWith('"')) return word;
  const bytes = word.slice(1, -1).replace(/\\([0-7]{3}|.)/g, (_, code) =>
    code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : { t: '\t', n: '\n', r: '\r' }[code] ?? code);
  return new TextDecoder().decode(Uint8Array.from(bytes, (c) => c.charCodeAt(0)));
}

function begin(header) {
  const [from, to] = header.match(/"(?:\\.|[^"\\])*"|\S+/g).slice(2).map((word) => unquote(word).slice(2));
  return { from, to, kind: from === to ? 'modified' : 'renamed', added: 0, removed: 0, lines: [], dropped: 0 };
}

function add(file, line) {
  const keep = (kind, before, after) => {
    if (file.lines.length === maxLines) file.dropped++;
    else file.lines.push({ kind, before, after, text: line.slice(0, maxColumns), long: line.length > maxColumns });
  };
  if (file.binary) return;
  const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
  if (hunk) {
    file.at = { before: +hunk[1], after: +hunk[2] };
    keep('hunk');
  } else if (!file.at) {
    if (line.startsWith('new file')) file.kind = 'added';
    if (line.startsWith('deleted file')) file.kind = 'deleted';
    file.binary = line === 'GIT binary patch';
    if (/^(old|new) mode|mode 1(20000|00755)$/.test(line)) keep('hunk');
  } else if (line[0] === '+') {
    file.added++;
    keep('plus', undefined, file.at.after++);
  } else if (line[0] === '-') {
    file.removed++;
    keep('minus', file.at.before++);
  } else if (line[0] === ' ') keep('same', file.at.before++, file.at.after++);
  else keep('hunk');
}

// The result's cut is set if there is more to the patch.
export async function readPatch(batches) {
  const files = [], remarks = [];
  let read = 0;
  for await (const batch of batches) {
    for (const line of batch) {
      const header = line.startsWith('diff --git ');
      read += line.length + 1;
      if (read > maxRead || (header && files.length === maxFiles) || remarks.length === maxFiles) return { files, remarks, cut: true };
      if (header) files.push(begin(line));
      else if (line.startsWith('# ')) remarks.push(line.slice(2));
      else add(files.at(-1), line);
    }
  }
  return { files, remarks };
}

// Loads a bundle through V8's code cache, since compiling it would take half as long as Node takes to start.
// The build makes the command and the library's entry point from this file, each with its own BUNDLE.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script, runInThisContext } from 'node:vm';

/** The path of a CommonJS file, relative to this one. */
declare const BUNDLE: string;

/** Undefined where the files are not at hand, as in a program that has bundled this one in its turn. */
function cachedScript(filename: string): Script | undefined {
  let source: string;
  let cache: Buffer;
  try {
    cache = readFileSync(filename.replace(/cjs$/, 'cache'));
    // Node reads a file as text in small pieces, which takes twice as long.
    source = readFileSync(filename).toString();
  } catch {
    return undefined;
  }
  // V8 checks its own version and the length of the source, and trusts the rest. So the cache starts with the build of Node
  // that wrote it, and the source's first line, which holds the hash of the other lines.
  const stamp = [process.version, process.platform, process.arch, source.slice(0, source.indexOf('\n'))].join(' ');
  if (cache.toString('latin1', 0, stamp.length) !== stamp) return undefined;
  return new Script(`(function (module, require, __filename, __dirname) {${source}})`, {
    filename,
    cachedData: cache.subarray(stamp.length),
  });
}

const filename = join(__dirname, BUNDLE);
// A test runner may give its modules built-in classes of their own, which a script would not share.
const script = runInThisContext('Object') === Object ? cachedScript(filename) : undefined;
if (script) script.runInThisContext()(module, require, filename, __dirname);
// eslint-disable-next-line @typescript-eslint/no-require-imports
else module.exports = require(BUNDLE);

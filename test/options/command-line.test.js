import t from 'tap';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { REFERENCE, referencePage } from '../../.scripts/reference.js';
import { COMMANDS } from '../../.build/lib/cli/commands/all.js';
import { failureOf } from '../../.build/lib/cli/failure.js';
import { flagsOf } from '../../.build/lib/cli/flags.js';
import { aligned } from '../../.build/lib/cli/messages/aligned.js';
import { commandHelp } from '../../.build/lib/cli/help.js';
import { flagOf } from '../../.build/lib/options/context.js';
import { scratch } from '../support/command.js';

const folder = scratch(t);
const readJson = (path) => JSON.parse(readFileSync(new URL(path, import.meta.url), 'utf8'));

t.test('the reference page is current', async (t) => {
  t.equal(readFileSync(REFERENCE, 'utf8'), referencePage(), 'if not, run node .scripts/reference.js');
});

t.test('help shows every command and flag, within 100 columns', async (t) => {
  const overview = folder.run('--help').ok().stdout;
  for (const command of COMMANDS) {
    const lines = commandHelp(command);
    const shown = lines.flatMap((line) => /^ {2}(?:-\w, )?(--[\w-]+)/.exec(line)?.[1] ?? []);
    t.same(
      shown.sort(),
      flagsOf(command)
        .map(([name]) => flagOf(name))
        .sort(),
      command.name,
    );
    t.same(
      lines.filter((line) => line.length > 100),
      [],
    );
    t.match(overview, command.summary);
  }
  t.match(folder.run('load --no-such-flag --help').ok().stdout, /Usage: lookstage load INPUT --key COLS/);
  t.equal(folder.run('--version').ok().stdout, `${readJson('../../package.json').version}\n`);
});

t.test('a wrong call is one printable line, or one JSON object, and exit 2', async (t) => {
  t.hasStrict(folder.run(['lookup', '--\x1b[2J']), { status: 2, stdout: '' });
  t.match(folder.run(['lookup', '--\x1b[2J']).stderr, /^lookstage: [ -~]+\n$/);
  t.hasStrict(JSON.parse(folder.run('load --kye id --quiet --log-format json').stderr), { level: 'error', code: 'USAGE', exit: 2 });
  t.equal(folder.run([]).status, 2);
});

t.test('failures of the machine and signals', async (t) => {
  const systemError = (code) => Object.assign(new Error(code), { code, syscall: 'write' });
  t.match(failureOf(systemError('ENOSPC')), { status: 1, message: /could not write.*free some space/ });
  t.strictSame(failureOf(systemError('EPIPE')), { status: 141, code: 'IO' });
  t.same(
    ['SIGINT', 'SIGTERM'].map((signal) => failureOf(new Error('aborted'), signal).status),
    [130, 143],
  );
});

t.test('bash completes commands, flags and choices', { skip: process.platform === 'win32' }, async (t) => {
  const script = folder.run('completion bash').ok().stdout;
  const complete = (words) => {
    const call = `COMP_WORDS=(lookstage ${words}); COMP_CWORD=${words.split(' ').length}; _lookstage; echo "\${COMPREPLY[*]}"`;
    return spawnSync('bash', ['-c', script + call], { encoding: 'utf8' }).stdout.trim();
  };
  const asked = ['lo', 'cache ex', 'lookup in.csv --on-m', 'lookup --on-miss d', 'cache clear d --f', 'lookup in'];
  t.same(asked.map(complete), ['lookup load', 'export', '--on-miss --on-multiple', 'drop', '--force', '']);
});

t.test('the schema of job files has the declared options and no dangling reference', async (t) => {
  const schema = readJson('../../dist/job.schema.json');
  t.match(JSON.stringify(schema.definitions.lookup.properties.onMiss), '"keep","drop"');
  t.same(schema.definitions.load.required, ['key']);
  t.same(
    [...JSON.stringify(schema).matchAll(/#\/definitions\/(\w+)/g)].filter(([, name]) => !schema.definitions[name]),
    [],
  );
});

t.test('tables align text left and numbers right', async (t) => {
  t.same(
    aligned([
      ['name', 'rows', 'note'],
      ['a\n', 1234567, null],
    ]),
    ['name          rows  note', 'a\\u000a  1,234,567'],
  );
});

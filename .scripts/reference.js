// Writes docs/reference.md from the declarations of the options. Run `node .scripts/build.js --modules` first.
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { TERMINAL_OPTIONS } from '../.build/lib/cli/command.js';
import { COMMANDS } from '../.build/lib/cli/commands/all.js';
import { argumentsOf } from '../.build/lib/cli/flags.js';
import { groupsOf, helpOf, spellingOf, usageOf } from '../.build/lib/cli/help.js';
import { JOB_OPTIONS, MAPPING_OPTIONS, SUB_JOB_OPTIONS } from '../.build/lib/options/job.js';
import { LOAD_STAGE } from '../.build/lib/options/load.js';
import { LOOKUP_STAGE } from '../.build/lib/options/lookup.js';
import { SINK_OPTIONS, SOURCE_OPTIONS, SQL_OPTIONS, TABLE_OPTIONS } from '../.build/lib/options/sources.js';

export const REFERENCE = fileURLToPath(new URL('../docs/reference.md', import.meta.url));

const INTRODUCTION = `# Reference

<!-- Written by .scripts/reference.js from the declarations in lib/options. Edit those, not this page. -->

An option has one name everywhere: \`--on-miss\` on the command line is \`onMiss\` in a [job file](jobs.md) and in the library.
An option that has no effect in a call, or contradicts another, is refused.

| Value | Written as |
|---|---|
| \`COLS\`, \`COND\` and other lists | With commas, or by repeating the flag. A name or value with a comma goes in double quotes |
| \`COND\` | Two sides around \`=\`, \`!=\`, \`<\`, \`<=\`, \`>\` or \`>=\`. Quote it for the shell: \`'kg>=low'\` |
| \`SOURCE\` | A path or pattern, \`-\`, \`book.xlsx#Sheet\`, \`dw.sqlite#table\`, \`cache:NAME\`, or a server's table or query |
| \`TABLE\` | \`dw.sqlite#table\`, \`postgres://user@host/db#schema.table\` or \`mysql://user@host/db#table\` |
| \`DURATION\` | A number with \`ms\`, \`s\`, \`m\`, \`h\`, \`d\` or \`w\`. In the library, a plain number is milliseconds |
| \`SIZE\` | Bytes, or a number with \`kB\`, \`MB\`, \`GB\` (powers of 1000) or \`KiB\`, \`MiB\`, \`GiB\` (powers of 1024) |
| \`TIME\` | ISO 8601: \`2026-03-01\` or \`2026-03-01T09:30:00Z\` |

| Exit | Meaning |
|---|---|
| 0 | Done |
| 1 | The data or the machine stopped the run |
| 2 | A wrong call: an option, a job file, or a column that is not there |
| 3 | A lock conflict |
| 4 | The cache is missing, damaged, or was built on another definition |
| 130, 143 | Stopped by SIGINT or SIGTERM |
| 141 | The reader of standard output left before the end |`;

const cell = (text) => text.replaceAll('|', '\\|');
const prose = (text) => cell(text).replace(/[_<*]/g, '\\$&');
const table = (heading, rows) =>
  [`| ${heading} | Meaning |`, '|---|---|', ...rows.map(([term, option]) => `| \`${cell(term)}\` | ${prose(helpOf(option))} |`)].join('\n');
const flagTable = (heading, flags) =>
  table(
    heading,
    flags.map(([name, option]) => [spellingOf(name, option), option]),
  );
const keyList = (declarations) =>
  Object.keys(declarations)
    .map((name) => `\`${name}\``)
    .join(', ');

function commandSection(command) {
  const positional = argumentsOf(command).map(([, option]) => [option.argument, option]);
  const repeatsLookup = command.name !== 'lookup' && 'delimiter' in command.options;
  const tables = groupsOf(command).filter(([group]) => group !== 'Messages' && !(repeatsLookup && group === 'Reading files'));
  const isShort = tables.flatMap(([, flags]) => flags).length < 15;
  return [
    `## ${command.name}`,
    command.summary,
    ['```text', usageOf(command), '```'].join('\n'),
    ...(positional.length > 0 ? [table('Argument', positional)] : []),
    ...(isShort && tables.length > 0 ? [['Option', tables.flatMap(([, flags]) => flags)]] : tables).map((group) => flagTable(...group)),
    ...(repeatsLookup ? ['It reads files with the same options as [`lookup`](#lookup).'] : []),
  ];
}

/** Keys that a command has as flags are only named, since their meaning stands above. */
function keySection(title, declarations) {
  const isFlag = ([, option]) => COMMANDS.some((command) => Object.values(command.options).includes(option));
  const own = Object.entries(declarations).filter((entry) => !isFlag(entry));
  const shared = Object.fromEntries(Object.entries(declarations).filter(isFlag));
  return [
    `### ${title}`,
    ...(own.length > 0 ? [table('Key', own)] : []),
    ...(Object.keys(shared).length > 0 ? [`As on the command line: ${keyList(shared)}.`] : []),
  ];
}

export function referencePage() {
  return `${[
    INTRODUCTION,
    flagTable('Every command', Object.entries(TERMINAL_OPTIONS)),
    ...COMMANDS.flatMap(commandSection),
    '## Keys of a job file',
    ...keySection('A job', JOB_OPTIONS),
    ...keySection('A mapping', MAPPING_OPTIONS),
    ...keySection('Another job', SUB_JOB_OPTIONS),
    ...keySection('A lookup stage', LOOKUP_STAGE),
    ...keySection('A load stage', LOAD_STAGE),
    ...keySection('A source', SOURCE_OPTIONS),
    ...keySection('SQL over other sources', SQL_OPTIONS),
    ...keySection('One of its tables, beside the keys of a source', TABLE_OPTIONS),
    ...keySection('An output', SINK_OPTIONS),
  ].join('\n\n')}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(REFERENCE, referencePage());

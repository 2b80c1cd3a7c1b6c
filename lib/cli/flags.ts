// From the words of a command line to options under the names that the library uses.
import { parseArgs } from 'node:util';
import { described, flagOf } from '../options/context.js';
import type { Declarations, Option } from '../options/declare.js';
import { assignments } from '../options/lists.js';
import { suggestion } from '../rows/suggest.js';
import { LookstageError } from '../rows/errors.js';
import { type Command, TERMINAL_OPTIONS } from './command.js';

export function flagsOf(command: Command): [name: string, option: Option][] {
  const declarations: Declarations = { ...command.options, ...TERMINAL_OPTIONS };
  return Object.entries(declarations).filter(([, option]) => !option.argument && !option.libraryOnly);
}

export function argumentsOf(command: Command): [name: string, option: Option][] {
  return Object.entries(command.options).filter(([, option]) => option.argument);
}

export function placeholderOf(option: Option): string | undefined {
  return option.placeholder ?? option.kind.placeholder;
}

interface CommandLine {
  options: Record<string, unknown>;
  /** The first mistake. It is not thrown, so that --help and --log-format still count. */
  mistake?: LookstageError;
}

export function readCommandLine(command: Command, args: string[]): CommandLine {
  const flags = new Map(flagsOf(command).map(([name, option]) => [flagOf(name).slice(2), { name, option }]));
  const config = Object.fromEntries(
    [...flags].map(([long, { option }]) => {
      const type = placeholderOf(option) === undefined ? ('boolean' as const) : ('string' as const);
      return [long, option.short ? { type, short: option.short } : { type }];
    }),
  );
  const line: CommandLine = { options: {} };
  const refuse = (message: string): void => void (line.mistake ??= new LookstageError('USAGE', message));
  const seeHelp = `see lookstage ${command.name} --help`;

  function take(long: string, typed: string, value: string | undefined, inline: boolean | undefined): void {
    const known = flags.get(long);
    if (!known) {
      const wayOut = suggestion(
        long,
        [...flags.keys()].map((name) => `--${name}`),
        seeHelp,
      );
      return refuse(`${command.name} has no option ${described(typed)}; ${wayOut}.`);
    }
    const { name, option } = known;
    const earlier = line.options[name];
    const lacksValue = value === undefined || (!inline && /^--[a-z]/.test(value));
    if (config[long].type === 'boolean') line.options[name] = value ?? true;
    else if (lacksValue) refuse(`${typed} needs a value: ${typed} ${placeholderOf(option)}.`);
    else if (option.kind === assignments) line.options[name] = [earlier ?? [], value].flat();
    else if (earlier === undefined) line.options[name] = value;
    else if (option.kind.repeatable) line.options[name] = `${earlier as string},${value}`;
    else if (earlier !== value) refuse(`--${long} is given twice; remove one.`);
  }

  // By position, because parseArgs reads a negative number as a run of short flags.
  const words = new Map<number, string>();
  for (const token of parseArgs({ args, options: config, strict: false, allowPositionals: true, tokens: true }).tokens) {
    if (token.kind === 'option' && !/^-\d/.test(args[token.index])) take(token.name, token.rawName, token.value, token.inlineValue);
    else if (token.kind !== 'option-terminator') words.set(token.index, args[token.index]);
  }

  const rest = [...words.values()];
  for (const [name, option] of argumentsOf(command)) line.options[name] = option.argument?.endsWith('...') ? rest.splice(0) : rest.shift();
  if (rest.length > 0) {
    const reference = command.name === 'lookup' && line.options.from === undefined ? 'a reference goes after --from, ' : '';
    const wayOut = `${reference}a list takes commas with no spaces, and a pattern or a name with spaces goes in quotes`;
    refuse(`${command.name} has no use for ${described(rest[0])}; ${wayOut}.`);
  }
  return line;
}

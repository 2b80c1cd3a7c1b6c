import { callContext, flagOf } from '../../options/context.js';
import { type Declarations, parseOptions, settle } from '../../options/declare.js';
import { choice } from '../../options/scalars.js';
import type { Command } from '../command.js';
import { flagsOf, placeholderOf } from '../flags.js';
import { printLines } from '../messages/print.js';

const COMPLETION_OPTIONS = {
  shell: { kind: choice('bash', 'zsh', 'fish'), group: 'Common', required: true, argument: 'SHELL', help: 'One of bash, zsh and fish.' },
} satisfies Declarations;

/** The words that may follow `lookstage` and then `lookstage cache`. */
function commandWords(commands: readonly Command[]): [first: string, second: string] {
  const names = commands.map((command) => command.name.split(' '));
  return [[...new Set(names.map(([first]) => first))].join(' '), names.flatMap((words) => words.slice(1)).join(' ')];
}

function bash(commands: readonly Command[]): string[] {
  const [first, second] = commandWords(commands);
  const cases = commands.flatMap((command) => [
    ...flagsOf(command).flatMap(([name, { kind }]) =>
      kind.choices ? [`    '${command.name} ${flagOf(name)} '*) offer='${kind.choices.join(' ')}' ;;`] : [],
    ),
    `    '${command.name} '*' -') offer='${flagsOf(command)
      .map(([name]) => flagOf(name))
      .join(' ')}' ;;`,
  ]);
  return [
    '_lookstage() {',
    '  local word="${COMP_WORDS[COMP_CWORD]}" name="${COMP_WORDS[1]}" offer=',
    '  [[ $name == cache ]] && name="cache ${COMP_WORDS[2]}"',
    '  case "$name ${COMP_WORDS[COMP_CWORD-1]} ${word:0:1}" in',
    ...cases,
    `    'completion '*) offer='${COMPLETION_OPTIONS.shell.kind.choices?.join(' ')}' ;;`,
    '  esac',
    `  [[ $COMP_CWORD == 1 ]] && offer='${first} --help --version'`,
    `  [[ $COMP_CWORD == 2 && \${COMP_WORDS[1]} == cache ]] && offer='${second}'`,
    '  COMPREPLY=($(compgen -W "$offer" -- "$word"))',
    '}',
    'complete -o default -F _lookstage lookstage',
  ];
}

function zsh(commands: readonly Command[]): string[] {
  return ['autoload -U +X bashcompinit && bashcompinit', ...bash(commands)];
}

function fish(commands: readonly Command[]): string[] {
  const [first, second] = commandWords(commands);
  const quoted = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
  return [
    `complete -c lookstage -f -n __fish_use_subcommand -a '${first}'`,
    `complete -c lookstage -f -n '__fish_seen_subcommand_from cache; and not __fish_seen_subcommand_from ${second}' -a '${second}'`,
    ...commands.flatMap((command) =>
      flagsOf(command).map(([name, option]) => {
        const within = command.name
          .split(' ')
          .map((word) => `__fish_seen_subcommand_from ${word}`)
          .join('; and ');
        const value = option.kind.choices ? ` -x -a '${option.kind.choices.join(' ')}'` : placeholderOf(option) ? ' -r' : '';
        return `complete -c lookstage -n '${within}' -l ${flagOf(name).slice(2)}${value} -d ${quoted(option.help)}`;
      }),
    ),
  ];
}

export function completion(commands: readonly Command[]): Command {
  return {
    name: 'completion',
    summary: 'Write a script that completes commands and options in a shell.',
    options: COMPLETION_OPTIONS,
    examples: ['source <(lookstage completion bash)', 'lookstage completion fish | source'],
    run({ options }) {
      const context = callContext('completion');
      const { shell } = settle(COMPLETION_OPTIONS, parseOptions(COMPLETION_OPTIONS, options, context), context);
      return printLines({ bash, zsh, fish }[shell](commands));
    },
  };
}
